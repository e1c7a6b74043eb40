"""A statement on a card of the first screen."""

from burstlab.report.cards import on_a_card

FALL = (
    "The bandwidth of dbscan_read_shared_read on mira-fs1 fell 16 % (95 % interval 11 % to 20 %) "
    "on 2017-11-04 (or between 2017-09-21 and 2018-02-13)"
)


def test_a_long_statement_ends_with_a_whole_clause():
    assert on_a_card(f"{FALL}, and has not recovered") == f"{FALL}, and has not recovered"
    assert on_a_card(f"{FALL}, and has not recovered. In all there were 12 falls").endswith("ered")
    assert on_a_card(f"{FALL}; its targets are {', '.join('abcdefghijklmnop')}") == FALL


def test_an_interval_stays_whole_or_goes():
    text = f"In 3 of 9 settings it fails: at worst, {'x' * 125} is +80 % (95 % interval 1, 9 jobs)"
    assert on_a_card(text).endswith("is +80 %")


def test_settings_are_words():
    said = on_a_card("XGC (stripe_count=4;piece_bytes=1048576) is slow")
    assert said == "XGC (stripe count 4, piece size 1 MiB) is slow"
