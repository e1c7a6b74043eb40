"""How figures look: our own settings, a user's over them, and the width that they are drawn at."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.rcsetup import cycler

from burstlab.plotting.style_file import CYCLE, colours_of

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE[:6]
"""For verdicts, whose colours no style changes."""
GREY = "#6b6b6b"
WIDTH_IN = 7.0
_NARROW_EMS = 44

_OURS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.formatter.limits": (-9, 15),  # A "1e6" is easy to miss, and runs into the title.
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # Otherwise each drawing measures all ticks again, to place the title.
    "figure.figsize": (WIDTH_IN, 3),
    # Nothing is bold, since embedding a second font would take a quarter of a figure's time.
    "figure.titlesize": "large",
    "font.size": 8.5,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "legend.columnspacing": 1.4,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "legend.handletextpad": 0.5,
    "legend.title_fontsize": "small",
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # Embedded TrueType. Publishers refuse the default, Type 3.
    "text.hinting": "none",  # So that text takes the same room in the PNG and the PDF.
    "text.parse_math": False,  # A file system named $x$ stays text.
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
}
matplotlib.rcParams.update(_OURS)


def as_parameter(key: str, value: str) -> Any:
    """Return a style's value as matplotlib takes it. Raises ValueError if it is wrong."""
    if key != CYCLE:
        return matplotlib.RcParams({key: value})[key]  # type: ignore[index]
    colours = [to_hex(colour) for colour in cycler(color=colours_of(value)).by_key()["color"]]
    # With too few, two series would get the same colour.
    spare = [colour for colour in PALETTE if colour.lower() not in colours]
    return cycler(color=[*colours, *spare][: len(PALETTE)])


@contextlib.contextmanager
def styled(width_in: float, looks: Mapping[str, str]) -> Iterator[None]:
    """Draw and save inside this. A `matplotlibrc` has no say, since no recipe knows of it."""
    own: dict[Any, Any] = {key: as_parameter(key, value) for key, value in looks.items()}
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_OURS | own | {"figure.figsize": (width_in, 3)})
        yield


def width_in() -> float:
    return float(matplotlib.rcParams["figure.figsize"][0])


def em_in() -> float:
    """The font's size, in inches."""
    return float(matplotlib.rcParams["font.size"]) / 72


def is_narrow() -> bool:
    """Whether the width is that of one column, in which panels go under each other."""
    return width_in() < _NARROW_EMS * em_in()


def ink() -> str:
    """Black, unless the style has a dark background."""
    return to_hex(matplotlib.rcParams["text.color"])
