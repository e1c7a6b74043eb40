"""Work out the layout to use, and the burst model, for each measured setting."""

from burstlab.analysis import counsel
from burstlab.analysis.layout_times import SOURCES, creation_times, layout_times
from burstlab.store.tables import read_table, write_table
from burstlab.units import parse_duration


def run(practical_size: float, compute: str, buffer: int | None) -> None:
    instances = read_table("instances", experiments=[*SOURCES, "file_creation"])
    times, creation = layout_times(instances), creation_times(instances)
    advice, model = counsel.tables(times, creation, practical_size, parse_duration(compute), buffer)
    write_table("layout_times", times)
    write_table("creation_times", creation)
    write_table("advice", advice)
    write_table("burst_model", model)
