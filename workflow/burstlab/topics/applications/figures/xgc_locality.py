"""The XGC kernel's bandwidth against the density of its nodes."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.density import scatter


def draw(application_placements: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    samples = application_placements[application_placements["experiment"] == "xgc_io"]
    largest = sorted(set(samples["burst_bytes"]))[-3:]
    samples = samples[samples["burst_bytes"].isin(largest)]
    question = "Does the XGC kernel write faster on scattered nodes?"
    return scatter(question, samples, instances[instances["role"] == "kernel"])
