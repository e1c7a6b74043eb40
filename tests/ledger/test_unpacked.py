"""An analysis that builds on an earlier one must give what one from nothing gives. SYNTHETIC."""

import contextlib
import json
import shutil
from dataclasses import replace
from datetime import timedelta
from random import Random
from unittest import mock

import pytest

from burstlab.base.errors import UserError
from burstlab.bursts import collect, provenance
from burstlab.bursts.pairs import read_frame
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.ledger import scan, unpacked, withdrawals
from burstlab.ledger.inventory import CACHE
from support.daily_study import daily_study, file_day
from support.studies import edit_config
from support.synthetic import Model
from support.workflow import run_rules

MODEL = Model(servers=2, targets_per_server=2)
TABLES = ("pairs", "instances", "attempts", "targets", "nodes", "layouts", "unusable")


def overwrite(path, content):
    path.chmod(0o644)
    path.write_bytes(content)


def analyse(folder):
    """Run the steps that keep anything, and return all that later steps get from them."""
    study, work = Study.open(folder), folder / "work"
    inventory, pairs = work / "inventory.json", work / "pairs.h5"
    texts = [inventory, work / "targets.csv", work / "provenance.json", work / "provenance.csv"]
    scan.take_inventory(folder).save(inventory)
    collect.run(folder, inventory, pairs, texts[1], 1, **study.selection)
    provenance.run(folder, inventory, *texts[2:], **study.selection)
    columns = {
        (name, column): repr(values.tolist())
        for name in TABLES
        for column, values in read_frame(pairs, name).items()
    }
    return columns | {path.name: path.read_text() for path in texts}


@contextlib.contextmanager
def from_nothing(folder):
    (folder / "work").rename(folder / "set aside")
    yield
    shutil.rmtree(folder / "work")
    (folder / "set aside").rename(folder / "work")


class Changes:
    """Each public method is something that may happen to a study between two analyses."""

    def __init__(self, folder, seed):
        self._folder, self._random, self._jobs = folder, Random(seed), 0
        self._today, self._intact = daily_study(folder).today, {}
        self.new_day()
        self.new_day()

    def _file(self, day):
        self._jobs += 1
        model = replace(MODEL, kernel=f"kernel {self._jobs}")
        paths = file_day(Study.open(self._folder), self._today + timedelta(day), model, self._jobs)
        self._intact |= {path: path.read_bytes() for path in paths}

    def _any_run(self):
        return self._random.choice(sorted(self._intact))

    def _any_kept(self):
        work = self._folder / "work"
        return self._random.choice([work / CACHE.name, *sorted(work.glob("unpacked/[!.]*"))])

    def new_day(self):
        self._file(self._jobs - 100)

    def late_day(self):
        self._file(-200 - self._jobs)

    def replaced(self):
        """By a file that differs in nothing that the inventory lists."""
        overwrite(path := self._any_run(), self._intact[path])
        run = runfile.read(path)
        run.tables["pairs"]["calls"] += self._random.randint(1, 9)
        run.provenance["run_seed"] = self._random.randint(1, 9)
        overwrite(path, runfile.to_bytes(run))

    def damaged(self):
        overwrite(path := self._any_run(), self._intact[path][:-2000])

    def repaired(self):
        for path, content in self._intact.items():
            overwrite(path, content)

    def withdrawn(self):
        path = self._any_run().relative_to(self._folder).as_posix()
        withdrawals.record(self._folder, withdrawals.Change(True, [path], "", "", ""))

    def restored(self):
        paths = list(withdrawals.withdrawn(self._folder))
        withdrawals.record(self._folder, withdrawals.Change(False, paths, "", "", ""))

    def other_campaign(self):
        now = Study.open(self._folder).config.campaign
        edit_config(self._folder, campaign="other" if now == "main" else "main")
        self.new_day()

    def other_setting(self):
        size = self._random.choice(["32MiB", "64MiB"])
        experiments = Study.open(self._folder).config.model_dump(mode="json", exclude_unset=True)
        edit_config(
            self._folder,
            experiments=experiments["experiments"] | {"daily_targets": {"burst_size": size}},
        )

    def job_note_changed(self):
        note = self._random.choice(sorted(self._folder.glob("measurements/_jobs/*/ended.json")))
        overwrite(note, json.dumps({"failure": f"cause {self._random.random()}"}).encode())

    def kept_file_cut_short(self):
        content = (path := self._any_kept()).read_bytes()
        path.write_bytes(content[: self._random.randrange(len(content) + 1)])

    def kept_run_garbled(self):
        content = bytearray((path := self._folder / unpacked.FOLDER / "pairs").read_bytes())
        for place in self._random.sample(range(len(content)), 3):
            content[place] ^= 1
        path.write_bytes(content)

    def killed_while_writing(self):
        self.new_day()
        with (
            mock.patch("burstlab.bursts.collect.rejudged", side_effect=KeyboardInterrupt),
            contextlib.suppress(KeyboardInterrupt),
        ):
            analyse(self._folder)

    def analysed_by_another_version(self):
        """One that reads every run file differently."""
        read = runfile.read

        def misread(*arguments, **options):
            run = read(*arguments, **options)
            return replace(run, header=replace(run.header, hosts=99, backend="misread"))

        with (
            mock.patch.object(runfile, "read", misread),
            mock.patch.object(scan, "code_mark", lambda: "other"),
            mock.patch.object(unpacked, "code_mark", lambda: "other"),
        ):
            assert "misread" in analyse(self._folder)["attempts", "backend"]


@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_the_results_are_those_from_nothing(tmp_path, seed):
    changes, folder = Changes(tmp_path / "study", seed), tmp_path / "study"
    names = [name for name in vars(Changes) if not name.startswith("_")]
    analyse(folder)
    for name in Random(seed).sample(names, len(names)):
        getattr(changes, name)()
        built_on = analyse(folder)
        with from_nothing(folder):
            assert built_on == analyse(folder), name


@pytest.fixture
def study(tmp_path):
    study = daily_study(tmp_path / "study")
    for number in (1, 2, 3):
        file_day(study, study.today - timedelta(9 - number), MODEL, number)
    return study


def test_one_more_day_opens_only_its_own_files_and_gives_the_same_tables(study):
    def tables():
        run_rules(study.folder, "daily")
        return {path.name: path.read_bytes() for path in study.folder.glob("results/tables/*")}

    before, files = tables(), len(list(study.work.glob("unpacked/*")))
    new = file_day(study, study.today, MODEL, 4)
    with mock.patch.object(runfile, "read", wraps=runfile.read) as read:
        built_on = tables()
    assert {call.args[0] for call in read.call_args_list} == set(new)
    assert len(list(study.work.glob("unpacked/*"))) == files
    with from_nothing(study.folder):
        assert tables() == built_on != before


def test_a_file_that_decays_after_it_was_kept_is_noticed(study):
    """Decay changes no date, so the inventory still lists the file."""
    attempts, pairs = scan.take_inventory(study.folder).attempts, study.work / "pairs.h5"
    collect.join_runs(study.folder, attempts, pairs, 1, "pairs")
    content = (path := study.folder / attempts[1].path).read_bytes()
    overwrite(path, content[:-2000] + bytes(2000))
    with pytest.raises(UserError, match=f"{attempts[1].path} has become unreadable"):
        collect.join_runs(study.folder, attempts, pairs, 1, "pairs")
    assert not (study.folder / CACHE).exists()


def test_a_replaced_file_changes_the_inventory(tmp_path):
    """Or else no rule would run again."""
    changes = Changes(tmp_path / "study", 0)
    before = scan.take_inventory(tmp_path / "study")
    changes.replaced()
    assert scan.take_inventory(tmp_path / "study") != before
