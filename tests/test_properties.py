"""What has to hold for any file and any plan. The examples are made up, and the same every time."""

import contextlib
import csv
import gzip
import io
import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.textfiles.rows import parse_rows
from burstlab.base.textfiles.table import parse_table
from burstlab.base.textfiles.text import read_text
from burstlab.base.units import parse_size
from burstlab.bursts.importing.ior import read_ior
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.config.filesystem import Filesystem
from burstlab.config.server_map import read_server_map
from burstlab.design.base import Site
from burstlab.design.cost import schedule
from burstlab.design.creation import PRESETS
from burstlab.design.planner import freeze
from burstlab.design.registry import EXPERIMENTS, Config
from burstlab.design.site import obstacles
from burstlab.design.study import Study
from burstlab.design.targets import choose
from burstlab.formats.plan import Plan, Storage, Target
from burstlab.machine.topology import hosts
from burstlab.machine.topology.model import parse_topology
from burstlab.telemetry.readers.detect import read_telemetry
from burstlab.telemetry.readers.reading import Reading
from burstlab.topics.darshan.importing.projects import read_map
from burstlab.topics.darshan.importing.sacct import read_sacct
from burstlab.topics.darshan.store import Pseudonyms
from burstlab.topics.history.read import read_history
from support.properties import seeded, with_slips

DATA = Path(__file__).parent / "data"
PATH = Path("file.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def as_csv(rows, separator, quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    return file.getvalue()


def read_column(cells, separator):
    return parse_table(PATH, as_csv([("k", "v"), *(("a", it) for it in cells)], separator), ["v"])


SEPARATORS = st.sampled_from(",;\t|")
NAMES = st.text("ab1 ,;|\"'é格=", min_size=1, max_size=6).map(str.strip).filter(bool)


@seeded(60)
@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=4), SEPARATORS, st.data())
def test_a_table_is_the_same_however_it_is_saved(folder, rows, separator, data):
    def any_of(*choices):
        return data.draw(st.sampled_from(choices))

    header = [any_of("node", "NODE", " Node "), any_of("rack_name", "Rack Name", "RackName"), "n"]
    lines = [header]
    for row in rows:
        lines += [*any_of([], [["", "", ""]], [header]), [*row, ""]]
    order = data.draw(st.permutations(range(3)))
    text = as_csv(
        [[line[place] for place in order] for line in lines],
        separator,
        any_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    text = any_of("", f"sep={separator}\n", "Node list\n\n", "# node, rack_name\n") + text
    text = text.replace("\n", any_of("\n", "\r\n", "\r"))
    content = text.encode(any_of("utf-8", "utf-8-sig", "utf-16"))
    (folder / PATH).write_bytes(any_of(bytes, gzip.compress)(content))

    text, required = read_text(folder / PATH), ["node", "rack_name"]
    table = parse_table(PATH, text, required)
    plain = parse_rows(PATH, text, required, {})
    assert list(zip(*map(table.text, required), strict=True)) == rows
    assert [(it["node"], it["rack_name"]) for it in plain.values()] == rows
    assert list(plain) == list(table.cells.index)


@seeded(100)
@given(
    st.lists(st.tuples(st.integers(0, 10**8), st.integers(0, 4)), min_size=1, max_size=4),
    st.sampled_from([(",", "."), ("", "."), (".", ","), ("", ","), ("\xa0", ","), ("'", ".")]),
    SEPARATORS,
)
def test_numbers_are_right_or_refused(digits, marks, separator):
    """Beside a value that shows the decimal mark."""
    values = [Decimal("0.5"), *(Decimal(number).scaleb(-places) for number, places in digits)]
    cells = [f"{it:,f}".translate(dict(zip(b",.", marks, strict=True))) for it in values]
    try:
        found = read_column(cells, separator).numbers("v").tolist()
    except UserError:
        assert marks[0] in (",", ".")
        assert any(1000 <= it < 10**6 and it.as_tuple().exponent == 0 for it in values)
    else:
        assert found == pytest.approx(list(map(float, values)), rel=1e-14)


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y"]


@seeded(60)
@given(
    st.lists(st.integers(10**9, 4 * 10**9), min_size=1, max_size=3),
    st.sampled_from(DAYS),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%S", " %I:%M:%S %p"]),
    st.sampled_from(["%z", " %z", " %Z", ""]),
    st.integers(-40, 48),
)
def test_times_are_right_or_refused(seconds, day, clock, zone, quarters):
    offset = timezone(timedelta(minutes=15 * quarters)) if zone else UTC
    moments = [datetime.fromtimestamp(it, offset) for it in seconds]
    table = read_column([it.strftime(day + clock + zone) for it in moments], ",")
    either_way = all(it.day <= 12 for it in moments) and any(it.day != it.month for it in moments)
    if day in DAYS[-2:] and either_way:
        with pytest.raises(UserError, match="whether day or month"):
            table.times("v", "UTC")
    else:
        found, zoneless = table.times("v", "UTC")
        assert (found.tolist(), zoneless) == (seconds, not zone)


@seeded(40)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5)), min_size=1, max_size=3))
def test_host_lists_are_counted_before_they_are_expanded(ranges):
    inside = ",".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    numbers = [n for first, more in ranges for n in range(first, first + more + 1)]
    names = {f"r{rack}n{n}" for rack, n in itertools.product((1, 2), numbers)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hosts, "MOST_HOSTS", 2 * len(numbers))
        assert sorted(hosts.expand(f"r[1,2]n[{inside}]")) == sorted(names)
        with pytest.raises(ValueError, match="names more than"):
            hosts.expand(f"r[1,2]n[{inside}],login")


@seeded(40)
@given(st.integers(0, 9999), st.integers(1, 5), st.sampled_from(["{}", "{}B", " {}iB", "{}ib"]))
def test_sizes_are_binary(number, power, unit):
    assert parse_size(f"{number}{unit.format('KMGTP'[power - 1])}") == number << 10 * power


def topology(path):
    return parse_topology(path, read_text(path))


READERS = {
    "pairs": (
        "experiment,run,instance,node,target,bytes,start,seconds\ne,1,0,n,t,5,1.3.2026 2:00,2.5\n",
        lambda path: read_pairs(path, "UTC", print),
    ),
    "observations": (
        "probe;start;end;MiB/s\nw;2026-03-01 02:00;;1,5\nr;3/14/2026;3/15/2026;2\n",
        lambda path: read_history(path, "Europe/Berlin", print),
    ),
    "telemetry": (
        "time,part,opens,oss_cpu\n2026-03-01 12:00,a,1,5\n1772366460,a,2,7.5\n",
        lambda path: read_telemetry(Reading(path, "UTC", None, print), path.read_bytes()),
    ),
    "sacct": (
        "JobID|Account|NNodes|Start|Elapsed\n7|p|2K|2026-03-01T12:00:00|1-02:03:04\n",
        lambda path: read_sacct(path, Pseudonyms(b"")),
    ),
    "projects": ("job,user,project\n7,,p\n,u,q\n", lambda path: read_map(path, Pseudonyms(b""))),
    "servers": ("ost server\n0-3 a\n4 b\n", lambda path: read_server_map(path, "fs")),
    "nodes": ("node,x,router\nn[1-2],0,r1;r2\nn3,1,\n", topology),
    "switches": ("SwitchName=a Nodes=n[1-2]\nSwitchName=b Switches=a\n", topology),
    "ior": ((DATA / "ior/fpp.csv").read_text(), lambda path: read_ior([path], "ior", "UTC", print)),
    "config": ((PRESETS / "quick.yaml").read_text(), lambda path: Study.open(path.parent).wanted()),
}


@pytest.mark.parametrize("kind", READERS)
@seeded(25)
@given(st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_or_refused_by_name(folder, kind, random):
    sample, read = READERS[kind]
    path = folder / "config.yaml"
    path.write_bytes(with_slips(sample.encode(), random))
    message = path.name
    with contextlib.redirect_stdout(None):
        try:
            read(path)
        except UserError as error:
            message = str(error)
    assert path.name in message
    assert "\n" not in message


@st.composite
def sites(draw):
    """A study with a few experiments, its site, and the targets that it excludes."""
    count = draw(st.integers(1, 9))
    every = [Target(f"OST{n:04x}", f"oss{draw(st.integers(0, 2))}") for n in range(count)]
    excluded = draw(st.sets(st.sampled_from([it.name for it in every]), max_size=count - 1))
    names = draw(
        st.sets(st.sampled_from(sorted(EXPERIMENTS.keys() - {"lammps"})), min_size=1, max_size=3)
    )
    nodes, processes = draw(st.integers(1, 5)), draw(st.integers(1, 3))

    def section(name):
        has_rounds = "rounds" not in EXPERIMENTS[name].NOT_APPLICABLE
        return {"rounds": draw(st.integers(1, 2))} if has_rounds else {}

    config = Config.model_validate(
        {
            "filesystem": {"path": "/scratch"},
            "clients": {"nodes": nodes, "processes_per_node": processes},
            "runs": draw(st.integers(1, 2)),
            "seed": draw(st.integers(0, 2**64)),
            "launch": {"walltime": draw(st.sampled_from(["1m", "1h", "1d"]))},
            "experiments": {name: section(name) for name in sorted(names)},
        }
    )
    marked = choose(every, Filesystem(exclude=sorted(excluded)), Path("config.yaml"))
    usable, unusable = (tuple(it for it in marked if bool(it.unusable) == no) for no in (0, 1))
    return Study(Path("study"), config), Site(usable, nodes, processes, unusable), excluded


def wanted(study, site):
    return [key for key in study.wanted() if key.experiment not in obstacles(study, site)]


def plan_of(study, site, keys):
    return freeze(study, Storage("lustre", "fs", "/scratch"), site, keys, "job", {}, False)


@seeded(40)
@given(sites())
def test_plans_keep_to_the_site_and_cost_what_was_said(drawn):
    study, site, excluded = drawn
    keys = wanted(study, site)
    said = schedule(study, site, keys)
    plans = [plan_of(study, site, job.keys) for job in said.jobs]
    assert Counter(run.key for plan in plans for run in plan.runs) == Counter(set(keys))
    allowed = {target.name for target in site.targets}
    assert not allowed & excluded
    sizes = []
    for job, plan in zip(said.jobs, plans, strict=True):
        assert len({run.key.experiment for run in plan.runs}) == len(plan.runs)
        assert plan.clients == job.clients <= site.nodes
        assert plan.processes_per_client == job.processes <= site.processes_per_node
        ranks = set(itertools.product(range(job.clients), range(job.processes)))
        for instance in (it for run in plan.runs for it in run.instances):
            assert {name for file in instance.files for name in file.targets} <= allowed
            writers = {(it.client, it.process) for it in instance.writers}
            assert len(writers & ranks) == len(instance.writers)
            sizes.append(sum(it.bytes for it in instance.writers))
    assert (sum(sizes), max(sizes, default=0)) == (said.bytes_written, said.peak_bytes)


@seeded(20)
@given(sites())
def test_a_seed_fixes_a_plan_and_saving_keeps_it(drawn):
    study, site, _ = drawn
    if keys := wanted(study, site):
        plan = plan_of(study, site, keys)
        assert Plan.from_bytes(plan.to_bytes()) == plan == plan_of(study, site, keys)
        (alone,) = plan_of(study, site, keys[:1]).runs
        reseeded = Study(study.folder, study.config.model_copy(update={"seed": -1}))
        assert alone.seed in {run.seed for run in plan.runs}
        assert alone.seed != plan_of(reseeded, site, keys[:1]).runs[0].seed
