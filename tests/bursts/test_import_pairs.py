"""`import pairs`, on synthetic tables."""

import gzip
import json

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.ledger.scan import take_inventory
from support.pair_tables import import_table, pair_table, slowed
from support.studies import burstlab, measurements, pairs_of
from support.synthetic import Model, analyse, synthetic_study

HEADER = "experiment,run,instance,node,target,bytes,start,seconds"
PLAIN = f"""\
{HEADER}
e,1,0,007,NA,1048576,2026-03-01T12:00:00Z,0.5
e,1,0,n 2,=t,1048576,2026-03-01T12:00:00Z,1.25
e,2,7,007,=t,1048576,2026-03-01T13:00:00Z,2
"""


def imported(folder, *contents, zone="UTC", campaign=None):
    sources = []
    for number, content in enumerate(contents):
        path = folder / f"{number}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        sources.append(read_pairs(path, zone, print))
    return import_sources(folder / "study", sources, campaign)


def rows_of(outcome):
    return pairs_of(outcome.study)[HEADER.split(",")].values.tolist()


def reordered(text):
    return "\n".join(",".join(["x", *line.split(",")[::-1]]) for line in text.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode()),
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").replace("1048576", "1,048,576"),
        PLAIN.replace(",", " , ").replace("seconds", "Seconds").replace("=t", "'=t"),
        f"Our runs\n\n# {HEADER}\n" + PLAIN.replace("\ne,2", f"\n,,,\n# Later\n{HEADER}\ne,2"),
        reordered(PLAIN),
        PLAIN.replace("2026-03-01T12:00:00Z", "1772366400").replace("T13:00:00Z", " 15:00+02:00"),
        PLAIN.replace("1048576", "1MiB").replace("e,1,0", "e,1.0,0.0"),
    ],
    ids=range(12),
)
def test_however_it_was_saved(tmp_path, content):
    assert rows_of(imported(tmp_path, content)) == [
        ["e", 1, 0, "007", "NA", 2**20, "2026-03-01T12:00:00.000000Z", 0.5],
        ["e", 1, 0, "n 2", "=t", 2**20, "2026-03-01T12:00:00.000000Z", 1.25],
        ["e", 2, 7, "007", "=t", 2**20, "2026-03-01T13:00:00.000000Z", 2],
    ]


def test_a_time_without_a_zone_gets_the_one_given(tmp_path, capsys):
    rows = rows_of(imported(tmp_path, PLAIN.replace("Z,", ","), zone="Asia/Tokyo"))
    assert rows[0][6] == "2026-03-01T03:00:00.000000Z"
    assert "read as Asia/Tokyo" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "has a header, but no rows"),
        (b"PK\x03\x04\x14\0\0\0", "save a workbook as CSV"),
        (PLAIN.replace("007", "é").encode("latin-1"), "is not UTF-8"),
        (gzip.compress(PLAIN.encode())[:-9], "incomplete gzip"),
        (PLAIN.replace("seconds", "secs"), "has no column `seconds`"),
        (PLAIN.replace("seconds", "seconds,Seconds"), "two columns `seconds`"),
        (PLAIN.replace("1.25", "1,25"), "line 3: there are more cells"),
        (PLAIN.replace("1.25", "1,2,5"), "line 3: there are more cells"),
        (PLAIN.replace("1.25", '"1,250"'), "line 3: `seconds` is '1,250'; its comma may"),
        (PLAIN.replace("1.25", "0"), "line 3: `seconds` is '0'; it has to be above 0"),
        (PLAIN.replace("1.25", "inf"), "line 3: `seconds` is 'inf'"),
        (PLAIN.replace("1.25", "-1"), "line 3: `seconds` is '-1'"),
        (PLAIN.removesuffix(",2\n"), "line 4: `seconds` is empty"),
        (PLAIN.replace("n 2", "#REF!"), "line 3: `node` is '#REF!'"),
        (PLAIN.replace("n 2", '"n 2'), "quotation mark is never closed"),
        (PLAIN.replace("e,2,7", "e,2,x"), "line 4: `instance` is 'x'"),
        (PLAIN.replace("e,2,7", "#e,2,7"), "line 4: it begins with #"),
        (PLAIN.replace("1048576", "512.000"), "line 2: `bytes` is '512.000'; its point may"),
        (PLAIN.replace("\ne,", "\ngood,").replace("1.25", "3"), "line 3: instance 0 of run 1"),
        (PLAIN.replace("e,2,7", "e,,7"), "line 4: `run` is empty"),
        (PLAIN.replace("2026-03-01T13:00:00Z", "01/03/2026"), "line 4: `start` is '01/03/2026'"),
        (PLAIN.replace("2026-03-01T13:00:00Z", "1772366400000"), "seconds since 1970"),
        (PLAIN.replace("e,2,7", "e,1,0"), "line 4: instance 0 of run 1 of e (campaign main) has"),
        (PLAIN.replace("seconds", "seconds,status").replace("1.25", "1,bad"), "one of ok, failed"),
        (PLAIN.replace("seconds", "seconds,job").replace("1.25", "1,j"), "differ in `job`"),
        (PLAIN.replace("seconds", "seconds,campaign").replace("1.25", "1,../x"), "up to 64"),
    ],
    ids=range(27),
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, content, message):
    with pytest.raises(UserError) as error:
        imported(tmp_path, PLAIN.replace("\ne,", "\ngood,"), content)
    assert message in str(error.value)
    assert "1.csv" in str(error.value)
    assert not (tmp_path / "study").exists()


def test_only_what_is_new_is_added(tmp_path):
    before = measurements(imported(tmp_path, PLAIN, PLAIN, PLAIN + PLAIN).study.folder)
    assert (imported(tmp_path, reordered(PLAIN)).added, len(before)) == ([], 2)
    grown = imported(tmp_path, PLAIN + "e,2,8,007,=t,5,2026-03-01T13:00:00Z,2\n")
    assert (len(grown.added), grown.known_pairs, len(rows_of(grown))) == (1, 3, 4)
    assert before.items() < measurements(grown.study.folder).items()
    assert take_inventory(grown.study.folder).unreadable == {}


def test_other_data_under_the_same_names_is_refused(tmp_path):
    before = measurements(imported(tmp_path, PLAIN).study.folder)
    changed = PLAIN.replace("1.25", "1.5") + "e,3,0,a,b,5,2026-03-02T13:01:00Z,3\n"
    with pytest.raises(UserError, match=r"run 1 of e .* with other data"):
        imported(tmp_path, changed)
    for other, words in (
        (PLAIN.replace("007", "8"), "data"),
        (PLAIN.replace("-03-", "-04-"), "times"),
    ):
        with pytest.raises(UserError, match=f"with other {words}"):
            imported(tmp_path, other)
    assert measurements(tmp_path / "study") == before
    assert len(imported(tmp_path, changed, campaign="again").added) == 3


def test_names_stay_inside_the_study(tmp_path):
    names = PLAIN.replace("e,1,", "../../x y,../.r,").replace("e,2,", "é.*,007,")
    outcome = imported(tmp_path, names)
    assert [row[:2] for row in rows_of(outcome)[1:]] == [["../../x y", "../.r"], ["é.*", "007"]]
    assert len(list(tmp_path.rglob("*.h5"))) == len(measurements(outcome.study.folder)) == 2


@pytest.mark.slow
def test_an_export_comes_back_the_same(tmp_path):
    model, unmarked = Model(server=700, shared_file=0.5), {"path": "/synthetic", "name": "model"}
    source = synthetic_study(tmp_path / "source", model, filesystem=unmarked)
    burstlab("export", "pairs", source.folder, tmp_path / "out.csv.gz")
    before = measurements(source.folder)
    assert (
        "never mix"
        in burstlab("import", "pairs", source.folder, tmp_path / "out.csv.gz", expect=1).stderr
    )
    table = pd.read_csv(tmp_path / "out.csv.gz", dtype=str).assign(backend="lustre")
    assert import_table(source.folder, table).added == []
    assert measurements(source.folder) == before

    copy = import_table(tmp_path / "copy", table).study
    assert analyse(copy) == analyse(source)
    tables = [pd.read_csv(it.folder / "results/tables/instances.csv") for it in (copy, source)]
    pd.testing.assert_frame_equal(*(it.drop(columns="backend") for it in tables))
    burstlab("export", "pairs", copy.folder, tmp_path / "again.csv")
    again = pd.read_csv(tmp_path / "again.csv", dtype=str)
    pd.testing.assert_frame_equal(*(it.drop(columns="design") for it in (again, table)))


@pytest.mark.slow
def test_from_a_table_to_a_report_with_a_topology(tmp_path):
    table = slowed(pair_table(jobs=8, servers=2), "target == 't1'", 0.5)
    table.assign(campaign="autumn", node="<b>" + table["node"]).to_csv(tmp_path / "p.csv")
    study = tmp_path / "new"
    assert (
        "Imported 192 rows in 8 runs"
        in burstlab("import", "pairs", study, tmp_path / "p.csv").stdout
    )
    assert "Nothing is new" in burstlab("import", "pairs", study, tmp_path / "p.csv").stdout
    (tmp_path / "nodes.csv").write_text("node,x\n" + "".join(f"<b>n{n},{n}\n" for n in range(8)))
    assert (
        "8 nodes on a mesh" in burstlab("import", "topology", study, tmp_path / "nodes.csv").stdout
    )
    (tmp_path / "nodes.csv").unlink()
    assert "Target t1 is persistently slow" in burstlab("run", study).stdout
    findings = json.loads((study / "results/findings.json").read_text())
    assert "1 set of nodes" in findings["locality"]["statement"]
    assert findings["stragglers"]["verdict"] == "yes"
    report = (study / "results/report.html").read_text()
    assert ("Imported: 8 runs" in report, "p.csv" in report, "<b>" in report) == (True, True, False)
    assert "probe" in burstlab("status", study).stdout
    assert "cannot measure" in burstlab("check", study, expect=1).stderr


@pytest.mark.slow
def test_the_configs_topology_is_kept_with_the_measurements(tmp_path):
    study = import_table(tmp_path, pair_table(jobs=2)).study.folder
    with (study / "config.yaml").open("a") as config:
        config.write("  topology: {file: map.csv}\n")
    assert "there is no file" in burstlab("analyse", study, expect=1).stderr
    only_locality = ("--", "--until", "locality")
    (study / "map.csv").write_text("node,x\nn0,here\n")
    assert "map.csv, line 2" in burstlab("analyse", study, *only_locality, expect=1).stderr
    (study / "map.csv").write_text("node,x\n" + "".join(f"n{n},{n}\n" for n in range(8)))
    burstlab("analyse", study, *only_locality)
    (study / "map.csv").unlink()
    (study / "results/tables/node_sets.csv").unlink()
    burstlab("analyse", study, *only_locality)
    assert pd.read_csv(study / "results/tables/node_sets.csv")["distance"].tolist() == [3]


@pytest.mark.slow
def test_tables_with_little_in_them_still_give_a_report(tmp_path):
    nameless = pair_table(jobs=2, nodes=2, targets=2, rounds=1).assign(node="", target="")
    names = ("target_survey", "target_saturation", "server_saturation")
    failed = pair_table(jobs=1).assign(experiment="locality", status="failed")
    import_table(tmp_path, pd.concat([failed, *(nameless.assign(experiment=it) for it in names)]))
    burstlab("analyse", tmp_path)
    page = (tmp_path / "results/report.html").read_text()
    assert page.count('id="finding-') == 12
    assert page.count("<strong>Unknown.</strong>") == page.count('<article class="finding"') > 0
