"""`methods.md` of SYNTHETIC studies and of the study of format 1."""

import re

import pandas as pd

from burstlab.cli.withdraw import withdraw
from burstlab.formats.sample import FAILED
from burstlab.report.methods import references
from burstlab.report.methods.measured import _motifs
from support.kept import copy_of_format_1
from support.pair_tables import import_table, pair_table
from support.studies import edit_config
from support.synthetic import Model, fill, synthetic_study
from support.user_files import run_import, saved
from support.workflow import run_rules


def sections(folder):
    text = (folder / "results/methods.md").read_text()
    start, *rest = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    return {"": start, **dict(zip(rest[::2], rest[1::2], strict=True))}


def test_it_goes_by_the_frozen_plans_and_cites_what_was_used(tmp_path):
    def fail_one(plan, events):
        if plan.job.startswith("1-"):
            next(event for event in events if "samples" in event)["samples"][0]["status"] = FAILED

    experiments = {"target_saturation": {"clients": [1, 2], "burst_sizes": "1M"}}
    study = synthetic_study(tmp_path, runs=5, seed=7, experiments=experiments)
    fill(study, Model(), tamper=fail_one)
    edit_config(tmp_path, seed=8, runs=6, analysis={"practical_size": 0.125})
    run_rules(tmp_path, "methods")
    said = sections(tmp_path)
    assert "SYNTHETIC DATA" in said[""]
    assert "We measured" not in said["Data"]
    assert "(seed 7)" in said["Data"]
    assert "| 5 | 5 | 10 | 1, 2 | 1, 2 | 1 MiB | write; POSIX |" in said["Data"]
    assert "Effects under 12.5 %" in said["Analysis"]
    assert "Of 10 instances, we left out 1 that had a failed burst." in said["Exclusions"]
    assert "had not been measured: 1 of 6." in said["Exclusions"]
    cited = set(re.findall(r"[A-Z][\w .]+? \d{4}(?=[;)])", said["Data"] + said["Analysis"]))
    assert {references.XIE, references.EFRON} <= {citation.strip() for citation in cited}
    assert said["References"].count("\n- ") == len(cited)
    assert not re.search("PELT|ruptures|Darshan|Kaplan", "".join(said.values()))


def test_a_history_has_its_exclusions_and_no_names(tmp_path):
    rows = [
        f"2026-03-{day:02},{100 + day % 3},{'old' if day < 9 else 'new'}\n" for day in range(1, 31)
    ]
    run_import(
        "observations",
        study := tmp_path / "s",
        saved(tmp_path, "".join(["start,mib_per_s,system\n", *rows])),
    )
    run_import(
        "observations", study, saved(tmp_path, "start,mib_per_s\n2026-04-01,5\n", "alice.csv")
    )
    withdraw(study, ["alice.csv"], "the unit of /home/alice/<b>x was wrong")
    note = {"from": "2026-03-20", "to": "2026-03-22", "text": "New *firmware*", "exclude": True}
    edit_config(study, same_system={"new": ["old"]}, notes=[note], report={"names": True})
    run_rules(study, "methods")
    said = sections(study)
    assert "SYNTHETIC" not in said[""]
    assert "27 observations of 1 probe on the file system new" in said["Data"]
    assert r"2026-03-20 to 2026-03-22 (New \*firmware\*): 3 observations." in said["Exclusions"]
    assert "recorded as old was taken to be the same file system as new" in said["Exclusions"]
    assert "was withdrawn: the unit of" in said["Exclusions"]
    assert "Killick" in said["References"]
    assert not re.search("alice|<b>|Xie|burst's|Student", "".join(said.values()))


def test_format_1_has_every_kind_and_no_command(tmp_path):
    run_rules(study := copy_of_format_1(tmp_path / "s"), "methods")
    said = sections(study)
    for words in ("We measured", "From 1 table", "40 rows", "2 Darshan logs", "iostat", "4 files"):
        assert words in said["Data"]
    assert "| File system type | tmpfs |" in said["Software"]
    assert not re.search("writer.py|/srv|node001|whole nodes", "".join(said.values()))


def test_it_claims_no_name_interface_or_method_that_the_study_lacks(tmp_path):
    rows = pair_table(jobs=2, nodes=2, targets=2, rounds=1)
    import_table(study := tmp_path / "drafts", rows)
    run_rules(study, "methods")
    said = sections(study)
    assert "results on one file system" in said["Data"]
    assert "without their slowest pairs" in said["Analysis"]
    assert not re.search("drafts|POSIX|Welch|Bonferroni", "".join(said.values()))


def test_a_daily_motif_that_was_skipped_is_not_named():
    rows = pd.DataFrame({"experiment": ["daily", "mine"], "setting": ["motif=fpp", "motif=vpic"]})
    assert _motifs(rows) == "The daily motifs were a file per process in small transfers."
