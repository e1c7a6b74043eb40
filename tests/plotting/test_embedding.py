"""A PDF with the small font is one with the whole font, glyph for glyph."""

import contextlib
import re
import string
import zlib

import pytest

from burstlab.base import derived
from burstlab.plotting import canvas, embedding
from burstlab.plotting.style import styled


def pdf_of(title, folder, looks):
    with styled(7, looks):
        canvas.save(canvas.notice(title, "AVA To, office"), folder / "a.png", folder / "a.pdf", 50)
    whole = (folder / "a.pdf").read_bytes()
    streams = map(zlib.decompress, re.findall(rb"\nstream\n(.*?)\nendstream", whole, re.DOTALL))
    return [stream for stream in streams if b" TJ" in stream], re.findall(
        rb"\n\[ 32 \[.*?endobj", whole, re.DOTALL
    )


@pytest.mark.parametrize(
    ("title", "looks", "is_small"),
    [
        (" ".join([string.punctuation, string.ascii_letters, "\N{MINUS SIGN}1.5 fifl"]), {}, True),
        ("größe", {}, False),
        ("size", {"font.family": "serif"}, False),
    ],
    ids=["usual", "other letters", "other font"],
)
def test_text_is_set_as_with_the_whole_font(tmp_path, monkeypatch, title, looks, is_small):
    asked, small = [], embedding._small_font
    monkeypatch.setattr(embedding, "_small_font", lambda: asked.append(1) or small())
    quick = pdf_of(title, tmp_path, looks)
    monkeypatch.setattr(canvas, "quick_to_embed", contextlib.nullcontext)
    assert all(quick) and quick == pdf_of(title, tmp_path, looks)
    assert bool(asked) == is_small


def test_what_is_derived_is_made_again_if_anything_differs_or_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(derived, "folder", lambda: tmp_path)
    made = []

    def upper(source):
        made.append(source)
        return source.upper()

    given = [(b"a", "1"), (b"a", "1"), (b"b", "1"), (b"a", "2")]
    assert [derived.derived(upper, *each) for each in given] == [b"A", b"A", b"B", b"A"]
    assert made == [b"a", b"b", b"a"]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert derived.derived(upper, b"a", "1") == b"A"
    monkeypatch.setattr(derived, "folder", lambda: path / "no folder")
    assert derived.derived(upper, b"c", "1") == b"C"
