"""Each node set's bandwidth against its density."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.density import scatter


def draw(locality_samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    probes = instances[instances["role"] == "probe"]
    return scatter("Do scattered nodes write faster?", locality_samples, probes)
