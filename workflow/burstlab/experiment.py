"""All that a file under `custom_experiments` imports. These names stay from release to release."""

from pydantic import Field

from burstlab.base.units import GIB, KIB, MIB
from burstlab.config.fields import Count, Counts, Directions, Duration, Pause, Size, Sizes, Text
from burstlab.design.base import (
    Experiment,
    Site,
    cut_to,
    describe,
    file_per_client,
    file_per_process,
    one_file,
    share_of,
    unstriped,
)
from burstlab.formats.plan import HDF5, MPI_IO, POSIX, Instance, Layout, Target, Writer
