"""The least, median, mean and highest score of each part."""

import pandas as pd
from matplotlib.axes import Axes

from burstlab.plotting.canvas import colour

SCORE_LABELS = {
    "leb": "Bandwidth (% of the instance's fastest pair)",
    "peb": "Bandwidth (% of the fastest equivalent pair)",
}
_SUMMARIES = {
    "max": ("Highest", 2, "^"),
    "mean": ("Mean", 1, "s"),
    "median": ("Median", 0, "o"),
    "min": ("Lowest", 5, "v"),
}


def draw_scores(axes: Axes, parts: pd.DataFrame, score: str) -> None:
    size = 4 if len(parts) <= 24 else 2.2 if len(parts) <= 200 else 1.3
    for summary, (label, number, marker) in _SUMMARIES.items():
        values, many = 100 * parts[f"{score}_{summary}"].to_numpy(float), len(parts) > 2000
        axes.plot(
            values, marker, label=label, color=colour(number), ms=size, mew=0, rasterized=many
        )
    axes.set(xlim=(-0.5, len(parts) - 0.5), ylim=(0, 104), ylabel=SCORE_LABELS[score])
