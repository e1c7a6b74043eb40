"""A phase's progress, from lines in the form of Snakemake's log."""

from types import SimpleNamespace

import pytest

from burstlab.base.progress import Meter
from burstlab.engine.tally import RunTally, Tally
from burstlab.formats.plan import RunKey


def study_in(folder, spacing=0, policy=None):
    return SimpleNamespace(
        work=folder,
        measurements=folder,
        designs={"a": SimpleNamespace(policy=policy), "b": SimpleNamespace(policy=None)},
        config=SimpleNamespace(scheduler=SimpleNamespace(spacing=spacing)),
    )


class Log:
    def __init__(self, tally, **counts):
        self.tally, self.steps = tally, 0
        table = [f"{rule}   {n}" for rule, n in {**counts, "total": sum(counts.values())}.items()]
        self.write("Job stats:", "job   count", "---  -----", *table, "")

    def write(self, *lines):
        for line in lines:
            self.tally.read(line)

    def begin(self, rule, log=""):
        self.steps += 1
        self.write(
            f"localrule {rule}:", f"    log: work/logs/{log}.log", f"    jobid: {self.steps}"
        )
        return self.steps

    def run(self, seconds, *rules, log="", fails=False):
        """Run these side by side, and return what the user then sees."""
        steps = {self.begin(rule, log): rule for rule in rules}
        self.tally.elapse(seconds)
        for step, rule in steps.items():
            failed = [f"Error in rule {rule}:", "    message: None", f"    jobid: {step}"]
            self.write(*failed if fails else [f"Finished jobid: {step} (Rule: {rule})"])
        return self.shown()

    def shown(self):
        self.tally.show(meter := Meter("", None, self.tally.unit, False, lambda _: None))
        return meter.words()


def analysis(study, scale=1, queues=False):
    log = Log(Tally(study, queues), collect=1, scores=1, figure=4, report=1)
    steps = [(5, "collect"), (15, "scores"), *[(20, "figure", "figure")] * 2, (30, "report")]
    shown = [log.run(scale * seconds, *rules) for seconds, *rules in steps]
    log.tally.keep()
    return shown


def test_an_analysis_has_a_time_left_only_after_an_earlier_one(tmp_path):
    study = study_in(tmp_path)
    assert analysis(study) == [f"{done} of 7 steps" for done in (1, 2, 4, 6, 7)]
    assert analysis(study, scale=6) == [  # The study has grown.
        "1 of 7 steps",
        "2 of 7 steps, about 7 min left",
        "4 of 7 steps, about 5 min left",
        "6 of 7 steps, about 3 min left",
        "7 of 7 steps",
    ]
    assert "left" not in str(analysis(study, queues=True))


@pytest.mark.parametrize("damaged", ["", "[1]", '{"report": null}'])
def test_damaged_times_are_no_times(tmp_path, damaged):
    (tmp_path / "step_times.json").write_text(damaged)
    assert "left" not in str(analysis(study_in(tmp_path)))


def measuring(study, queues=False):
    """Three rounds of a job with two runs, and a job with one."""
    keys = [[RunKey("c", name, "d", run) for name in "ab"] for run in (1, 2, 3)]
    jobs = [job for a, b in keys for job in ([a, b], [b])]
    log = Log(RunTally(study, queues, jobs), image=1, probe=6, all=1)
    assert log.run(500, "image", log="image").startswith("0 of 9 runs")
    return log


def test_measuring_counts_runs_and_forecasts_once_it_has_seen_each_kind_of_job(tmp_path):
    log = measuring(study_in(tmp_path))
    assert log.run(600, "probe", log="job1") == "2 of 9 runs"
    assert log.run(60, "probe", log="job2") == "3 of 9 runs, about 22 min left"
    assert log.run(1, "probe", log="job3", fails=True) == "3 of 9 runs, about 12 min left"
    log.begin("probe", "job4")
    log.tally.elapse(59)
    assert log.shown() == "3 of 9 runs, about 11 min left"
    log.tally.elapse(100)
    assert log.shown() == "3 of 9 runs"


def test_the_first_job_does_not_show_the_pause_between_jobs(tmp_path):
    log = measuring(study_in(tmp_path, spacing=540))
    log.run(60, "probe", log="job1")
    assert log.run(600, "probe", log="job2") == "3 of 9 runs"
    assert log.run(600, "probe", log="job3") == "5 of 9 runs, about 30 min left"


def test_a_queue_has_no_time_left(tmp_path):
    log = measuring(study_in(tmp_path), queues=True)
    assert [log.run(60, "probe", log=f"job{n}") for n in (1, 2)] == ["2 of 9 runs", "3 of 9 runs"]


def test_a_run_that_a_survey_does_not_need_is_not_counted(tmp_path):
    log = measuring(study_in(tmp_path, policy=True))
    (path := RunKey("c", "a", "d", 1).path(tmp_path, 1)).parent.mkdir(parents=True)
    path.touch()
    shown = [log.run(60, "probe", log=f"job{n}") for n in (1, 2, 3)]
    assert shown[-1] == "4 of 8 runs, or fewer if the survey settles"
