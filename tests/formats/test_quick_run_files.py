"""The double that the tests of statistics use in place of HDF5."""

from support.pair_tables import analysed, pair_table, slowed
from support.quick_run_files import without_hdf5


def test_the_double_gives_the_tables_that_real_run_files_give(tmp_path):
    table = slowed(pair_table(jobs=6, servers=2), "target == 't1'", 0.5)
    table.loc[table.eval("node == 'n2' and run == 3"), "status"] = "failed"
    analysed(tmp_path / "real/study", table)
    with without_hdf5():
        analysed(tmp_path / "double/study", table)
    real, double = (
        {path.name: path.read_text() for path in tmp_path.glob(f"{name}/*/results/tables/*")}
        for name in ("real", "double")
    )
    assert {"instances.csv", "components.csv"} < real.keys()
    assert real == double
