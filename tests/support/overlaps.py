"""What a reader could not read in a figure that has been laid out."""

import re
from itertools import combinations

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

BARE_ABBREVIATION = re.compile(r"^\W*(EAB|LEB|PEB|EB|\w?i?B/s)\b")


def _texts(figure):
    yield from figure.texts
    for legend in [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]:
        legend.draw(figure.canvas.get_renderer())  # Only this moves its texts to their places.
        yield from (legend.get_title(), *legend.get_texts())
    for axes in figure.axes:
        yield from (axes.title, axes._left_title, *axes.texts)
        for axis in (axes.xaxis, axes.yaxis):
            yield from (axis.label, axis.offsetText)
            for tick in axis._update_ticks():
                yield from (tick.label1, tick.label2)


def _outline(text):
    """The text's box, slanted as it is, and less half a point all round."""
    inset, box = -text.figure.dpi / 144, text.get_window_extent()
    if not (angle := text.get_rotation()) % 90:
        return Path(box.padded(inset).corners()[[0, 1, 3, 2, 0]], closed=True)
    text.set_rotation(0)
    width, height = text.get_window_extent().size / 2 + inset
    text.set_rotation(angle)
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]) * (width, height)
    place = Affine2D().rotate_deg(angle).translate(*(box.min + box.max) / 2)
    return Path(place.transform(corners), closed=True)


def flaws_of(figure):
    """Texts that run into each other or off the figure, crushed panels, and axes without words."""
    for axes in figure.axes:
        axes.get_tightbbox()  # As drawing would, this moves labels and titles to their places.
    shown = [text for text in _texts(figure) if text.get_visible() and text.get_text().strip()]
    placed = [(text.get_text(), box := _outline(text), box.get_extents()) for text in shown]
    flaws = [
        f"{a!r} runs into {b!r}"
        for (a, one, one_box), (b, other, other_box) in combinations(placed, 2)
        if one_box.overlaps(other_box) and one.intersects_path(other)
    ]
    flaws += [
        f"{words!r} is cut off"
        for words, _, box in placed
        if not (figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max))
    ]
    for axes in figure.axes:
        if axes.get_label() != "<colorbar>" and min(axes.bbox.size) < 0.4 * figure.dpi:
            flaws.append(f"a panel is only {(axes.bbox.size / figure.dpi).round(2)} inches")
        labels = (axes.get_xlabel(), axes.get_ylabel())
        flaws += [f"{it!r} is not in words" for it in labels if BARE_ABBREVIATION.match(it)]
    return flaws
