"""Table I, overwritten files and the case study of Carns et al. 2011, on SYNTHETIC logs."""

import pandas as pd
import pytest

from burstlab.base.units import GIB, MIB
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.cli import import_darshan
from burstlab.topics.darshan.kept import kept_files
from support.darshan_logs import START, analyse, configure, file_per_process, use, write_log
from support.pair_tables import import_table
from support.workflow import run_rules, table_of

pytestmark = pytest.mark.slow


def imported(folder, logs, **options):
    for job, (uses, nprocs) in enumerate(logs, 1):
        write_log(folder / f"logs/{job}.darshan", uses, nprocs, job, day=job, **options)
    import_darshan(folder / "s", [folder / "logs"])
    return folder / "s"


def test_which_files_count_as_overwritten(tmp_path):
    def read(at):
        return {"BYTES_READ": MIB, "F_READ_START_TIMESTAMP": at}

    uses = [
        use("/fs/new", 0, GIB, 1),
        use("/fs/read back", 0, GIB, 1, **read(5.0)),
        use("/fs/header twice", 0, GIB + 4096, 1, MAX_BYTE_WRITTEN=GIB - 1),
        *(use("/fs/halves", n, GIB, 1, MAX_BYTE_WRITTEN=(n + 1) * GIB - 1) for n in (0, 1)),
        use("/fs/input", 0, **read(0.5)),
        use("/fs/restart", 0, GIB, 1),
        use("/fs/restart", 1, **read(0.5)),
        use("/fs/checkpoint", 0, 3 * GIB, 1, MAX_BYTE_WRITTEN=GIB - 1),
        use("/fs/appended", 0, MIB, 1, MAX_BYTE_WRITTEN=GIB),
    ]
    whole = analyse(imported(tmp_path, [(uses, 2)]))["overwrites"].iloc[0]
    assert list(whole["files_written":]) == [7, 2, 1, 1, 1, pytest.approx(2 / 7)]


def test_a_programs_variants_in_the_report_even_from_an_earlier_release(tmp_path):
    def original(seconds):
        return file_per_process(64, 64 * MIB, 1, F_META_TIME=seconds - 1, SIZE_WRITE_1M_4M=16), 64

    def tuned(seconds):
        posix = use("/fs/one", -1, 4 * GIB, seconds, SIZE_WRITE_10M_100M=256)
        return [posix, use("/fs/one", -1, 4 * GIB, seconds, "MPI-IO", COLL_WRITES=1024)], 64

    spread = (0.9, 0.95, 1, 1.05, 1.1)
    logs = [*(original(82 * x) for x in spread), *(tuned(2 * x) for x in spread)]
    study = imported(tmp_path, [*logs, (file_per_process(8, GIB, 1), 8)], program="/x/combustion")
    configure(study, processes_per_node=4)
    small, before, after = analyse(study)["programs"].itertuples()
    assert (before.sharing, before.files, before.posix_writes) == ("unique", 64, 1024)
    assert (after.interface, after.files, after.posix_writes) == ("mpiio", 1, 256)
    assert (after.mpiio_write_bytes, after.posix_write_bytes) == (4 * MIB, 16 * MIB)
    assert after.bytes_per_s == pytest.approx(4 * GIB / 2 / 16)
    assert 30 < after.speedup_low < after.speedup == pytest.approx(41)
    assert pd.isna([small.speedup, before.speedup]).all()

    (path,) = (study / name for name in kept_files(study))
    header, rows = schema.read(path)
    rows = [{key: row[key] for key in row if key not in schema.LATER_COUNTS} for row in rows]
    path.unlink()
    path.write_bytes(schema.encode(rows, header.pop("key"), **header))
    run_rules(study, "report")
    page = (study / "results/report.html").read_text()
    assert "This is not known of 11 logs" in page
    assert ">41 (" in page
    assert "combustion" not in page
    assert "alice" not in page


def test_one_log_of_each_variant_gives_a_speedup_without_an_interval(tmp_path):
    logs = [(file_per_process(4, GIB, 28), 4), ([use("/fs/one", -1, 4 * GIB, 1)], 4)]
    after = analyse(imported(tmp_path, logs))["programs"].iloc[1]
    assert after["speedup"] == pytest.approx(28)
    assert pd.isna(after["speedup_low"])


def test_a_log_is_held_only_against_its_own_job(tmp_path):
    logs = [(file_per_process(4, GIB, 8), 4), (file_per_process(4, 2 * GIB, 8), 4)]
    pairs = [
        {"run": day, "node": f"n{rank}", "target": f"t{rank}", "start": START + 86400 * day + 5}
        for day in (1, 2, 3)
        for rank in range(4)
    ]
    common = {"experiment": "ior", "instance": 0, "bytes": GIB, "seconds": 10}
    import_table(tmp_path / "s", pd.DataFrame(pairs).assign(**common))
    run_rules(imported(tmp_path, logs), "darshan_estimates")
    (row,) = table_of(tmp_path / "s", "job_estimates").itertuples()
    assert (row.log, row.run, row.direction) == ("1.darshan", "1", "write")
    assert (row.measured_bytes_per_s, row.error) == pytest.approx((0.4 * GIB, 0.25))
