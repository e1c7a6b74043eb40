import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB, format_size, parse_duration, parse_size
from burstlab.cli.main import app
from burstlab.cli.plan import note_sorted_sweeps
from burstlab.config.fields import Section
from burstlab.config.reference import reference
from burstlab.design.creation import PRESETS, preset_names
from burstlab.design.registry import Config
from burstlab.design.study import Study
from support.studies import burstlab

QUICK = (PRESETS / "quick.yaml").read_text()


def opened(folder, text):
    (folder / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Study.open(folder)


@pytest.mark.parametrize("text", ["64M", "64MB", "64MiB", "64 mib", "64m", "64Mi", "67108864"])
def test_every_spelling_of_a_size_is_binary(text):
    assert parse_size(text) == 64 * MIB


@pytest.mark.parametrize("text", ["", "M", "-1M", "1,5G", "1.5", "64 Mbit", "1e6"])
def test_doubtful_sizes_are_refused(text):
    with pytest.raises(ValueError, match=r"not a (size|whole number)"):
        parse_size(text)


def test_sizes_and_durations():
    assert parse_size("3.75G") == 3840 * MIB
    assert [format_size(n) for n in (999, 1000 * MIB, 1.5 * GIB)] == [
        "999 B",
        "1000 MiB",
        "1.5 GiB",
    ]
    assert {parse_duration(text) for text in ("90m", "1h30m", "1.5 h", "01:30:00")} == {5400}
    assert parse_duration("1-00:00:01") == 86401


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds: 3", "round: 3", "unknown key `round`; did you mean `rounds`?"),
        ("rounds: 3", "Rounds: 3", "did you mean `rounds`?"),
        ("rounds: 3", "walltime: 1h", "did you mean `launch.walltime`?"),
        ("  path:", "  pth:", "unknown key `filesystem.pth`; did you mean `path`?"),
        ("  fan_out:", "  fanout:", "did you mean `fan_out`?"),
        ("    burst_size: 4", "    burst_sizes: 4", "did you mean `burst_size`?"),
        ("rounds: 3", "xyzzy: 3", "the keys here are filesystem, clients"),
        ("rounds: 3", "rounds: 0", "`rounds`: should be greater than or equal to 1"),
        ("rounds: 3", "rounds: true", "not true or false"),
        ("rounds: 3", "rounds:", "`rounds` has no value"),
        ("rounds: 3", "runs: 3", "duplicate key"),
        ("  walltime: 10m", "  walltime: 10", "is not a duration"),
        ("  walltime: 10m", "  launcher: srun -n {tasks}", "{tasks} is not a placeholder"),
        ("  walltime: 10m", "\twalltime: 10m", "indent with spaces"),
        ("    burst_size: 4MiB", "    burst_size: 8 furlongs", "'8 furlongs' is not a size"),
        ("container: auto", "container: yes", "'auto', 'required' or 'never'"),
        ("seed: 1", "campaign: ../up", "cannot name a campaign"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_fix(tmp_path, old, new, message):
    line = QUICK[: QUICK.index(f"\n{old}") + 1].count("\n") + 1
    with pytest.raises(UserError) as raised:
        opened(tmp_path, QUICK.replace(f"\n{old}", f"\n{new}"))
    assert str(raised.value).startswith(f"{tmp_path / 'config.yaml'}, line {line}: ")
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no `key: value` settings"),
        (QUICK.replace("path: ", "path:\N{NO-BREAK SPACE}"), "no-break spaces"),
        (b"runs: \xff", "save the file as UTF-8"),
        ("experiments: {fan_out: }", "`filesystem` is missing"),
        (QUICK.replace("[target1, target3]", "[target9]"), "add it to `directories` too"),
        (QUICK.replace("[target1, target3]", "[target0]"), "stands twice under `servers`"),
    ],
)
def test_other_bad_configs(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    plain = opened(tmp_path, QUICK).config
    assert opened(tmp_path, QUICK.replace("\n", "\r\n").encode(encoding)).config == plain


def test_names_that_look_like_numbers_stay_as_written(tmp_path):
    text = (
        "filesystem: {path: 007, directories: [01, 1]}\ncampaign: 2026.10\nexperiments: {fan_out: }"
    )
    config = opened(tmp_path, text).config
    assert (config.campaign, config.filesystem.path) == ("2026.10", "007")
    assert config.filesystem.directories == ["01", "1"]
    assert list(config.chosen()) == ["fan_out"]


@pytest.mark.parametrize("preset", preset_names())
def test_a_preset_survives_being_recorded_and_read_again(tmp_path, preset):
    study = opened(tmp_path, (PRESETS / f"{preset}.yaml").read_text())
    recorded = Config.model_validate(json.loads(study.config.model_dump_json()))
    assert recorded == study.config
    assert Study(tmp_path, recorded).wanted() == study.wanted()
    assert opened(tmp_path, study.config.model_dump_json()).wanted() == study.wanted()
    assert (
        len(study.designs) >= 7
        or study.config.workloads
        or preset in ("daily", "survey", "tokio-year")
    )


@pytest.mark.slow
def test_the_command_gives_one_message(tmp_path):
    (tmp_path / "config.yaml").write_text(QUICK.replace("seed:", "sede:"))
    done = burstlab("run", tmp_path, expect=1)
    assert len(done.stderr.splitlines()) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml"]


def test_the_reference_has_the_keys_of_sections_at_any_depth():
    class Third(Section):
        deepest: int = 3

    class Twin(Section):
        deepest: int = 4

    class Second(Section):
        one: Third = Third()
        other: Twin = Twin()

    class First(Section):
        only: Second = Second()

    assert re.findall(r"`deepest` \| `(\d)`", reference(First)) == ["3", "4"]
    assert "| `least_share` | `0.01` |" in reference(Config)
    assert reference(Config).count("| `direct` |") == 2  # Of all experiments, and of a workload.


def test_a_sweep_that_is_put_in_order_is_named_and_keeps_its_design(tmp_path, capsys):
    def design(sizes):
        text = f"experiments: {{locality: {{burst_sizes: {sizes}, directions: [write, read]}}}}"
        study = opened(tmp_path, f"filesystem: {{path: x, directories: [b, a]}}\n{text}")
        note_sorted_sweeps(study)
        assert study.config.filesystem.directories == ["b", "a"]
        return study.designs["locality"].hash, capsys.readouterr().err

    in_order, said = design("[1M, 4M]")
    assert not said
    reordered, said = design("[4M, 1M, 4M]")
    assert reordered == in_order
    assert "`locality.burst_sizes`" in said


@pytest.mark.parametrize("words", [[], ["census"], ["status"], ["import", "iostat"], ["export"]])
def test_help_shows_no_value_after_a_flag(words):
    shown = CliRunner().invoke(app, [*words, "--help"]).output
    assert "--help" in shown
    assert "bool" not in shown


def test_generated_files_are_up_to_date():
    subprocess.run([sys.executable, "-P", "-m", "burstlab.cli.generate", "--check"], check=True)
