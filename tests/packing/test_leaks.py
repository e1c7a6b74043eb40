"""Secrets and names are planted, and then looked for in all that is stored or sent."""

import gzip
import hashlib
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text

from burstlab.base.errors import UserError
from burstlab.base.units import GIB
from burstlab.bursts.provenance import gather
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.masking import Secrets, masked
from burstlab.launch.measure import claim_next, execute
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.scan import take_inventory
from burstlab.packing.transfer import pack, unpack
from burstlab.report import figure
from burstlab.results.pseudonyms import Names
from burstlab.topics import census, darshan
from burstlab.topics.census.take import Options, take_census
from burstlab.topics.darshan.cli import import_darshan, import_projects, import_sacct
from support.darshan_logs import file_per_process, write_log
from support.kept import contents, copy_of_format_1, published
from support.leaks import leaks
from support.machine import DATA
from support.studies import BIN, burstlab, edit_config, make_study, probe
from support.user_files import run_import
from support.workflow import run_rules

SECRET = b"s3cr3t"
"""Every planted secret has this in it."""
NAMES = re.compile(rb"zq(?:user|proj|dir|prog|home)|\b(?<!\.)987654321\b")
APPLICATION = """
import os, sys
assert sys.argv[1] == "--licence=s3cr3t-argument" and os.environ["TOKEN"] == "s3cr3t-variable"
assert os.environ["LAUNCHED"] == "s3cr3t-launcher"
os.write(1, f"error: checked out {sys.argv[1][10:]} {os.environ['TOKEN']}\\n".encode())
with open(f"out.{os.environ['TOKEN']}.{os.environ['PMI_RANK']}", "wb") as file:
    file.write(bytes(65536))
sys.exit(len(sys.argv) - 2)
"""


def application(script, *more):
    return {
        "command": shlex.join([sys.executable, str(script), "--licence=s3cr3t-argument", *more]),
        "environment": {"TOKEN": "s3cr3t-variable"},
        "launcher": f"{BIN / 'mpiexec'} -n {{ranks}} -genv LAUNCHED s3cr3t-launcher",
        "watch": "out.*",
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With an application that succeeds and one that fails, synthetic logs, and a census."""
    home = tmp_path_factory.mktemp("leaks") / "zqhome of zqhome"
    (tree := home / "tree/zqdir one").mkdir(parents=True)
    (tree / "file").write_text("content")
    (home / "scratch/b").mkdir(parents=True)
    (script := home / "application.py").write_text(APPLICATION)
    study = make_study(
        home / "zqdir-study",
        filesystem={"path": str(home / "scratch"), "directories": ["a", str(home / "scratch/b")]},
        launch={"launcher": f"{BIN / 'mpiexec'} -n {{ranks}} -genv KEY s3cr3t-probe"},
        scheduler={"flags": ["--constraint=cpu --export=ALL,T=s3cr3t-flag"], "account": "zqproj"},
        applications={"own": application(script), "failing": application(script, "s3cr3t-last")},
        analysis={"darshan": {"mounts": ["/fs"]}, "figures": {"dpi": 50}},
    )
    assert "failing ended with code 1: error: checked out *** ***" in probe(study)
    for job in (1, 2, 3):
        log = home / f"logs/zquser_zqprog_id{job}_1.darshan"
        write_log(
            log,
            file_per_process(8, GIB, 9),
            8,
            job=job,
            uid=987654321,
            program="/home/zquser/zqprog",
        )
    import_darshan(study.folder, [home / "logs"])
    (home / "sacct").write_text(
        "JobID|User|Account|NNodes\n1|zquser|zqproj-a|2\n9|zquser2|zqproj-b|1\n"
    )
    import_sacct(study.folder, [home / "sacct"])
    (home / "map.csv").write_text("job,project\n2,zqproj-c\n")
    import_projects(study.folder, [home / "map.csv"])
    for _ in range(2):
        take_census(study.folder, [tree.parent], Options(1), print)
        (tree / "more").write_text("growth")
    with (study.folder / "config.yaml").open("a") as config:
        config.write("\n# Last year's token, from zquser: s3cr3t-comment\n")
    return study


@pytest.fixture(scope="module")
def analysed(study):
    burstlab("analyse", study.folder)
    return study.folder / "results"


@pytest.mark.slow
def test_an_ended_job_leaves_no_secret(study):
    assert {it.key.experiment for it in take_inventory(study.folder).attempts} >= {
        "own",
        "many_pairs",
    }
    assert not leaks(SECRET, *study.measurements.rglob("*"))
    assert leaks(rb'"TOKEN": "\*\*\*"', *study.measurements.glob("main/own-*/*.h5"))


@pytest.mark.slow
def test_the_report_has_no_secret_and_no_name(analysed):
    assert not leaks(SECRET, *analysed.rglob("*"))
    assert not leaks(NAMES, analysed / "report.html")
    assert leaks(rb"--constraint=cpu \*\*\*", analysed / "report.html")
    assert set(pd.read_csv(analysed / "tables/jobs.csv")["user"]) == {"zquser"}
    assert leaks(b"zqdir one", analysed / "tables/census_directories.csv")


@pytest.mark.slow
@pytest.mark.parametrize("names", [False, True])
def test_figures_have_names_only_if_asked(analysed, monkeypatch, tmp_path, names):
    texts, copy = [], shutil.copytree(analysed.parent, tmp_path / "study")
    edit_config(copy, report={"names": names})
    monkeypatch.setattr(figure, "save", lambda drawn, *_: texts.extend(drawn.findobj(Text)))
    run_rules(
        copy, *(f"figure-{name}" for name in {**darshan.TOPIC.figures, **census.TOPIC.figures})
    )
    seen = set(NAMES.findall(" ".join(it.get_text() for it in texts).encode()))
    assert seen >= {b"zquser", b"zqproj", b"zqdir"} if names else not seen


@pytest.mark.slow
def test_the_report_has_names_if_asked(analysed, tmp_path):
    edit_config(shutil.copytree(analysed.parent, tmp_path / "study"), report={"names": True})
    run_rules(tmp_path / "study", "report")
    page = tmp_path / "study/results/report.html"
    assert leaks(b"zquser", page) and leaks(b"zqdir one", page) and not leaks(SECRET, page)


@pytest.mark.slow
def test_a_default_pack_has_neither_and_gives_the_same_numbers(study, analysed, tmp_path):
    before = published(study.folder)
    archive = tmp_path / "a.tar.gz"
    assert "pseudonyms" in burstlab("pack", study.folder, archive).stdout
    assert not leaks(SECRET, archive) and not leaks(NAMES, archive)
    assert published(study.folder) == before
    unpack(archive, copy := tmp_path / "copy")
    burstlab("analyse", copy, "--", "--omit-from", "figure")
    for path in (analysed / "tables").iterdir():
        own, copied = (pd.read_csv(it) for it in (path, copy / "results/tables" / path.name))
        numbers = list(own.select_dtypes("number"))
        own, copied = (it[numbers].sort_values(numbers, ignore_index=True) for it in (own, copied))
        pd.testing.assert_frame_equal(own, copied, obj=path.name)
    for kept in ("coverage", "runs"):
        own, copied = (
            pd.read_csv(it / f"tables/{kept}.csv") for it in (analysed, copy / "results")
        )
        assert list(own["design"]) == list(copied["design"])


@pytest.mark.slow
def test_a_backup_has_names_and_no_secret_and_selects_the_same_runs(study, tmp_path):
    archive = tmp_path / "a.tar.gz"
    assert "real names" in burstlab("pack", "--with-names", study.folder, archive).stdout
    assert leaks(b"zquser", archive) and not leaks(SECRET, archive)
    unpack(archive, tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(study.folder)
    pack(Study.open(tmp_path / "copy"), tmp_path / "b.tar.gz")
    unpack(tmp_path / "b.tar.gz", tmp_path / "second")
    for name in ("copy", "second"):
        assert Study.open(tmp_path / name).wanted() == study.wanted()
    copy = Study.open(tmp_path / "copy")
    Runtime().save(copy.folder / SAVED)
    with pytest.raises(UserError, match="write the real value"):
        claim_next(copy, copy.wanted())


@pytest.mark.slow
def test_a_queued_job_runs_from_its_folder_and_packs_no_secret(study, tmp_path):
    script = study.folder.parent / "application.py"
    queued = make_study(tmp_path / "s", experiments={}, applications={"own": application(script)})
    shutil.copytree(study.work, queued.work)
    job = claim_next(queued, queued.wanted())
    pack(queued, tmp_path / "a.tar.gz", with_names=True)
    assert not leaks(SECRET, tmp_path / "a.tar.gz")
    (queued.folder / "config.yaml").unlink()
    assert execute(job) == ""
    assert not leaks(SECRET, *queued.measurements.rglob("*"))


def test_what_an_older_study_holds_is_masked_and_stays_as_it_is(tmp_path):
    """A copy of the released format's study, with secrets where that release stored them."""
    folder = copy_of_format_1(tmp_path / "old")

    def plant(content):
        content = content.replace(b"out.{rank}.{number}", b"s3cr3t-argument")
        content = content.replace(b"mpiexec -n", b"mpiexec -x s3cr3t-launcher -n")
        content = content.replace(b'"flags": [], "mod', b'"flags": ["--t=s3cr3t-flag"], "mod')
        content = content.replace(b'"failure": ""', b'"failure": "refused s3cr3t-variable"')
        variable = rb'"environment": {"T": "s3cr3t-variable"}\1'
        return re.sub(
            rb'"environment": \{\}(,\s+"(?:output_size|share|patterns))', variable, content
        )

    for path in [*folder.glob("measurements/main/*/*.h5"), *folder.glob("*/_jobs/000002/**/*.*")]:
        if path.suffix == ".h5":
            run = runfile.read(path)
            provenance = json.loads(plant(json.dumps(run.provenance).encode()))
            content = runfile.to_bytes(replace(run, provenance=provenance))
        elif path.suffix == ".gz":
            content = gzip.compress(plant(gzip.decompress(path.read_bytes())))
        else:
            content = plant(path.read_bytes())
        path.unlink()
        path.write_bytes(content)
    inventory, before = take_inventory(folder), published(folder)
    planted = b" ".join(text for _, text in leaks(SECRET, *folder.rglob("*")))
    assert all(it in planted for it in (b"t-argument", b"t-launcher", b"t-flag", b"t-variable"))
    assert inventory.jobs[1].failure.endswith("refused ***")
    runs = ((it, runfile.read(folder / it.path).provenance) for it in inventory.attempts)
    assert "s3cr3t" not in json.dumps(gather(runs))
    for with_names in (False, True):
        archive, copy, notes = tmp_path / f"{with_names}.tar.gz", tmp_path / str(with_names), []
        pack(Study.open(folder), archive, with_names=with_names, say=notes.append)
        assert not leaks(SECRET, archive) and not notes
        unpack(archive, copy)
        assert contents(copy)["telemetry"] == contents(folder)["telemetry"]
        assert Study.open(copy).wanted() == Study.open(folder).wanted()
        assert take_inventory(copy).satisfied() == inventory.satisfied()
    assert published(folder) == before


def test_a_pseudonym_is_stable_and_needs_the_studys_key(tmp_path):
    one, again, other = (Names.of_study(tmp_path / it)("user", "ann") for it in "aab")
    assert one == again != other
    assert hashlib.sha256(b"user ann").hexdigest()[:12] not in one


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*[st.text("ab -=,'\"\\{}/", max_size=5)] * 2, st.sampled_from(["", "-n", "--mpi", "-x"]))
def test_no_form_of_word_gets_past_the_masks(before, after, option):
    word = f"{before}s3cr3t={after}"
    line = shlex.join(["program", *filter(None, [option]), word])
    own = {"command": line, "launcher": line, "environment": {"NAME": word}}
    config = {"scheduler": {"flags": [line]}, "applications": {"own": own}}
    assert "s3cr3t" not in json.dumps(masked(config))
    assert masked(masked(config)) == masked(config)
    assert "s3cr3t" not in Secrets.of(config).text(f"cannot use {word}")


def test_what_is_harmless_is_kept():
    config = {"launcher": "srun --mpi=pmi2 -n {ranks} --cpu-bind cores", "command": "a {output}"}
    assert masked(config) == config


@pytest.mark.slow
def test_custom_code_travels_switched_off(tmp_path):
    study = make_study(tmp_path / "study")
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    (study.folder / "rules").mkdir()
    for name in ("rules/own.smk", "own.py"):
        (study.folder / name).write_text(code)
    edit_config(study.folder, custom_rules=["rules/own.smk"], custom_experiments=["own.py"])
    pack(Study.open(study.folder), tmp_path / "a.tar.gz")
    said = burstlab("unpack", tmp_path / "a.tar.gz", copy := tmp_path / "copy").stderr
    assert "`custom_rules` is switched off" in said and "`custom_experiments`" in said
    config = Study.open(copy).config
    assert config.custom_rules == config.custom_experiments == []
    text = (copy / "config.yaml").read_text()
    (copy / "config.yaml").write_text(text.replace("# custom_", "custom_"))
    config = Study.open(copy).config
    files = config.custom_rules + config.custom_experiments
    assert [(copy / it).read_text() for it in files] == [code, code]
    assert not (tmp_path / "ran").exists()


def test_daos_pools_and_containers_get_pseudonyms(tmp_path):
    log = (DATA / "ior-cases/47008.txt").read_text()
    log = re.sub("(Command line.*)", r"\1 --dfs.pool=zqproj --dfs.cont zqdir", log)
    (tmp_path / "ior.txt").write_text(log.replace("POSIX", "DFS"))
    run_import("ior", study := tmp_path / "s", tmp_path / "ior.txt")
    assert leaks(b"pool=zqproj", *study.glob("measurements/**/*.h5"))
    pack(Study.open(study), archive := tmp_path / "a.tar.gz")
    assert not leaks(NAMES, archive)
    lustre = "api=POSIX;pool=flash"
    assert Names(b"key").text(lustre) == lustre
