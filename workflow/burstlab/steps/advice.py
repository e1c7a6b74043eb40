"""Work out the layout to use, and the burst model, for each measured setting."""

from burstlab.base.units import parse_duration
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications import advice_text
from burstlab.topics.applications.layout_times import SOURCES, creation_times, layout_times


def run(practical_size: float, compute: str, buffer: int | None) -> None:
    instances = read_table("instances", experiments=[*SOURCES, "file_creation"])
    times, creation = layout_times(instances), creation_times(instances)
    advice, model = advice_text.tables(
        times, creation, practical_size, parse_duration(compute), buffer
    )
    write_table("layout_times", times)
    write_table("creation_times", creation)
    write_table("advice", advice)
    write_table("burst_model", model)
