"""The optional stages. Each runs, and gets a section, only in a study that has its data."""

from burstlab.figures.catalog import FIGURES
from burstlab.figures.census_catalog import CENSUS
from burstlab.figures.darshan_catalog import DARSHAN
from burstlab.figures.device_catalog import DEVICES

STAGES = {stage.name: stage for stage in (DARSHAN, DEVICES, CENSUS)}
ALL_FIGURES = (*FIGURES, *(entry for stage in STAGES.values() for entry in stage.figures))
