"""The config's `notes` and `same_system`."""

from datetime import datetime

import pytest

from burstlab.base.errors import UserError
from burstlab.config.notes import from_settings, notes_at
from burstlab.design.study import Study

PLAIN = "filesystem: {path: /scratch, name: scratch}\n{}experiments: {daily: }\n"


def opened(folder, lines, read=Study.open):
    (folder / "config.yaml").write_text(PLAIN.replace("{}", lines))
    return read(folder)


def test_both_days_are_inside_a_note_in_the_zone_and_for_its_systems_under_any_name(tmp_path):
    study = opened(
        tmp_path,
        "notes:\n- {from: 2026-03-02, to: 2026-03-08, text: Firmware, systems: old}\n"
        "- {from: 2026-03-01, text: Power}\nsame_system: {scratch: old}\n",
    )

    def texts(moment, system="scratch"):
        at = datetime.fromisoformat(moment).timestamp()
        notes = notes_at(from_settings(study.notes), system, "America/New_York", at)
        return [note.text for note in notes]

    assert texts("2026-02-28T23:59:59-05:00") == []
    assert texts("2026-03-01T23:59:59-05:00") == texts("2026-03-01T12:00Z", "home") == ["Power"]
    assert texts("2026-03-02T00:00-05:00") == texts("2026-03-08T23:59:59-04:00") == ["Firmware"]
    assert texts("2026-03-09T00:00-04:00") == texts("2026-03-04T12:00Z", "home") == []


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("notes:\n- {from: 2026-03-08, to: 2026-03-02, text: A}\n", r"line 3: .*is before `from`"),
        ("notes:\n- {from: 03/02/2026, text: A}\n", "not a day; write it like 2026-03-02"),
        ("notes:\n- {from: 2026-03-02, to: 9999-12-31, text: A}\n", "not in the years"),
        ("notes:\n- {from: 2026-03-02 14:00, text: A}\n", "without a time of day"),
        ("notes:\n- {from: 2026-W10, text: A}\n", "'2026-W10' is not a day"),
        ("notes:\n- {text: A}\n", "`notes.from` is missing"),
        ("notes:\n- {form: 2026-03-02, text: A}\n", "did you mean `from`"),
        ("notes:\n- {from: 2026-03-02, text: Down, then up}\n", "comma in quotes"),
        ("notes:\n- from: 2026-03-02\n  text: Firmware: 2.1\n", "not valid YAML"),
        ("notes:\n- from: 2026-03-02\ntext: Firmware\n", "unknown key `text`"),
        ('"notes": [{"from": "2026-03-02"}]\n', "`notes.text` is missing"),
        ("same_system: {a: [old], b: [old]}\n", "old stands under both a and b"),
        ("same_system: {a: [b], b: [c]}\n", "b stands under both"),
    ],
)
def test_a_mistake_gets_one_message_and_stops_no_work_that_has_begun(tmp_path, lines, message):
    plain = opened(tmp_path, "").snapshot()
    with pytest.raises(UserError, match=message):
        opened(tmp_path, lines)
    assert opened(tmp_path, lines, Study.open_midway).snapshot() == plain


def test_notes_enter_no_design_and_nothing_that_is_stored(tmp_path):
    plain = opened(tmp_path, "notes:\nsame_system:\n")
    noted = opened(tmp_path, "notes: {from: 2026-03-02, text: A}\nsame_system: {new: scratch}\n")
    assert len(noted.notes) == 1
    assert noted.designs == plain.designs
    assert noted.recorded_config() == plain.recorded_config()
