"""Laying a figure out so that no text runs into another, at any width and with any font.

Matplotlib's constrained layout makes room beside the panels. It does not wrap a label that is
longer than its panel, and does not look at neighbouring ticks.
"""

import math
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise, product
from statistics import median

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.category import StrCategoryLocator
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from burstlab.plotting.style import em_in

TITLE, FOOTER, STAMP, NAME, IMPORTANT = "title", "footer", "stamp", "name", "important"
"""As a text's `gid`. A name moves to a free place by its point, and an important tick stays."""
_MARGIN_IN = 0.05
_SLANT = 40
_TIED = re.compile(r" (?=%|\(.\))")
"""No line starts with `%` or `(s)`."""
_MOST_ROUNDS, _MOST_STRETCH = 4, 4


def text_width(figure: Figure, words: str, like: Text) -> float:
    """Return the pixels that `words` would take in the font of `like`."""
    text = Text(text=words, fontproperties=like.get_fontproperties())
    text.set_figure(figure)
    return float(text.get_window_extent().width)


def _wrapped(figure: Figure, words: str, like: Text, room: float) -> str:
    lines = []
    for line in words.split("\n"):
        width = text_width(figure, line, like) if line else 0
        count, fitted = math.ceil(width / room), line
        quantity, _, unit = line.partition(" (")
        if (
            count == 2
            and len(unit) > 3
            and text_width(figure, f"{quantity}\n({unit}", like) <= room
        ):
            count, fitted = 1, f"{quantity}\n({unit}"
        # Lines of about equal length read better than a full one and a stub.
        for columns in range(len(line) // count, 2, -1) if count > 1 else ():
            longest = columns + max(map(len, line.split())) // 2
            fitted = textwrap.fill(_TIED.sub("\xa0", line), longest, break_on_hyphens=False)
            if text_width(figure, fitted, like) <= room:
                break
        lines.append(fitted)
    return "\n".join(lines)


def _has_names(axis: Axis) -> bool:
    """Whether its ticks name things, and are no scale."""
    return isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator)


def _shown_labels(axis: Axis) -> list[Text]:
    low, high = sorted(axis.get_view_interval())
    slack, across = 1e-9 * (high - low), not isinstance(axis, XAxis)
    labels = [label for label in axis.get_majorticklabels() if label.get_text()]
    return [it for it in labels if low - slack <= it.get_position()[across] <= high + slack]


def _spans(axis: Axis, labels: list[Text], stretch: float = 1) -> list[tuple[float, float]]:
    """Return the pixels along the axis that each label needs, were the axis `stretch` as long."""
    across, spans = not isinstance(axis, XAxis), []
    for label in labels:
        middle = stretch * label.get_transform().transform(label.get_position())[int(across)]
        em = float(label.get_fontsize()) * axis.axes.figure.dpi / 72
        if across:
            size = label.get_window_extent().height
        elif angle := label.get_rotation():
            size = 1.25 * em / math.sin(math.radians(angle))
        else:
            size = label.get_window_extent().width + 0.6 * em
        spans.append((middle - size / 2, middle + size / 2))
    return spans


class _Labels:
    """Wraps and slants the labels of a figure's panels."""

    def __init__(self, figure: Figure) -> None:
        self._figure = figure
        self._as_written: dict[Text, str] = {}

    def fit(self, axes: Axes, width: float, height: float) -> bool:
        """Fit them to a panel of this many pixels. Return whether that changes the layout."""
        slack = _MARGIN_IN * self._figure.dpi
        titles = [it for it in axes.get_children() if type(it) is Text and it not in axes.texts]
        rooms = dict.fromkeys([*titles, axes.xaxis.label], width) | {axes.yaxis.label: height}
        changes = [self._wrap(text, room + slack) for text, room in rooms.items()]
        return self._slant(axes, width) or any(changes)

    def _wrap(self, text: Text, room: float) -> bool:
        before = text.get_text()
        if text_width(self._figure, before, text) > room:
            words = self._as_written.setdefault(text, before)
            text.set_text(_wrapped(self._figure, words, text, room))
        return text.get_text().count("\n") != before.count("\n")

    def _slant(self, axes: Axes, width: float) -> bool:
        """Slant the names of categories. A scale's numbers are thinned later."""
        if not _has_names(axes.xaxis):
            return False
        labels = _shown_labels(axes.xaxis)
        spans = sorted(_spans(axes.xaxis, labels, width / axes.bbox.width))
        if all(a[1] <= b[0] for a, b in pairwise(spans)) or labels[0].get_rotation():
            return False
        words = [label.get_text().replace("\n", " ") for label in axes.get_xticklabels()]
        axes.set_xticks(
            axes.get_xticks(), words, rotation=_SLANT, ha="right", rotation_mode="anchor"
        )
        return True

    def wrap_row_names(self, axes: Axes, room: float) -> None:
        if _has_names(axes.yaxis):
            labels = axes.get_yticklabels()
            words = [_wrapped(self._figure, label.get_text(), label, room) for label in labels]
            if words != [label.get_text() for label in labels]:
                axes.set_yticks(axes.get_yticks(), words)


def _thin(axis: Axis) -> None:
    labels, taken = _shown_labels(axis), list[tuple[float, float]]()
    placed = zip(labels, _spans(axis, labels), strict=True)
    for label, (low, high) in sorted(placed, key=lambda each: each[0].get_gid() != IMPORTANT):
        if any(low < other_high and other_low < high for other_low, other_high in taken):
            label.set_visible(False)
        else:
            taken.append((low, high))


def _places(name: Annotation) -> Iterator[Bbox]:
    """Move the name to one place after the other, the nearest first."""
    step = 1.25 * float(name.get_fontsize())
    for lines, (side, align) in product((0, -1, 1, -2, 2), ((1, "left"), (-1, "right"))):
        name.set(position=(5 * side, lines * step), ha=align, va="center")
        yield name.get_window_extent()


def _place_names(axes: Axes) -> None:
    """A name without a free place is left out. The tables have them all."""
    names = [it for it in axes.texts if isinstance(it, Annotation) and it.get_gid() == NAME]
    points = (axes.transData.transform(name.xy) for name in names)
    taken = [Bbox([point, point]).padded(0.04 * axes.figure.dpi) for point in points]
    for name in names:
        for box in _places(name):
            inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
            if inside and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            name.set_visible(False)


def _lacking_height(axes: Axes) -> float:
    """Return the pixels that a panel lacks to name each of its rows."""
    if not _has_names(axes.yaxis):
        return 0
    spans = sorted(_spans(axes.yaxis, _shown_labels(axes.yaxis)))
    if len(spans) < 2:
        return 0
    apart = median((sum(b) - sum(a)) / 2 for a, b in pairwise(spans))
    stretch = 1.03 * max(high - low for low, high in spans) / max(apart, 1)
    return float(axes.bbox.height * min(max(stretch - 1, 0), _MOST_STRETCH))


def _frame(figure: Figure, panels_height: float) -> tuple[float, float, float, float]:
    """Put the title and the legend above panels of this many pixels, and the footer under them.

    Return the panels' part of the figure.
    """
    texts = {text.get_gid(): text for text in figure.texts if text.get_visible()}
    margin, width = _MARGIN_IN * figure.dpi, figure.bbox.width
    stamp_width = texts[STAMP].get_window_extent().width + 3 * margin if STAMP in texts else 0
    for gid, room in ((TITLE, width - stamp_width), (FOOTER, width)):
        if text := texts.get(gid):
            text.set_text(_wrapped(figure, text.get_text(), text, room - 2 * margin))
    first = texts.get(TITLE) or texts.get(STAMP)
    above: list[Text | Legend] = [*filter(None, [first]), *figure.legends]
    heights = [part.get_window_extent().height + margin for part in above]
    under = texts[FOOTER].get_window_extent().height + margin if FOOTER in texts else 0
    height = panels_height + sum(heights) + margin + under
    figure.set_figheight(height / figure.dpi)
    left, top = margin / width, 1 - margin / height
    if STAMP in texts:
        texts[STAMP].set_position((1 - 1.5 * left, top))
    if FOOTER in texts:
        texts[FOOTER].set_position((left, margin / height))
    for part, own_height in zip(above, heights, strict=True):
        if isinstance(part, Legend):
            part.set_bbox_to_anchor((left, top))
        elif part.get_gid() == TITLE:
            part.set_position((left, top))
        top -= own_height / height
    return 0, under / height, 1, top - under / height


def lay_out(figure: Figure) -> None:
    """Give everything its final place. Saving then lays nothing out again."""
    labels, height, em = _Labels(figure), figure.bbox.height, em_in() * figure.dpi
    cells = {axes: cell for axes in figure.axes if (cell := axes.get_subplotspec())}
    rows = 1
    for axes, cell in cells.items():  # A guess at each panel's size usually saves a round.
        axes.spines[:].set_in_layout(False)  # Measuring each would work out all ticks again.
        rows, columns = cell.get_gridspec().get_geometry()
        width = figure.bbox.width * len(cell.colspan) / columns
        labels.wrap_row_names(axes, max(0.45 * width, 0.27 * figure.bbox.width))
        labels.fit(axes, max(width - 3 * em, em), max(height / rows - 5 * em, em))
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        engine = ConstrainedLayoutEngine(rect=_frame(figure, height))
        if cells:
            engine.execute(figure)
        if not rounds_left:
            break
        if (lacking := max(map(_lacking_height, cells), default=0)) > 1:
            height += rows * lacking
        changes = [labels.fit(it, it.bbox.width, it.bbox.height + lacking) for it in figure.axes]
        if lacking <= 1 and not any(changes):
            break
    figure.set_layout_engine(None)
    for axes in figure.axes:
        _thin(axes.xaxis)
        _thin(axes.yaxis)
        _place_names(axes)
