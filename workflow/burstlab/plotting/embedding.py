"""The font in a PDF. Cutting it down to a figure's glyphs would take a quarter of the figure's
time, since that parses all of its thousands. So it is first cut down to the usual ones, once."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import fontTools
import matplotlib
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

from burstlab.base.derived import derived

_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
_USUAL = {*map(chr, range(32, 127)), *"\n\xa0\N{MINUS SIGN}\N{MULTIPLICATION SIGN}"}
# A PDF places each glyph itself, and needs no tables of layout. Matplotlib offers no way to pass
# this option.
getattr(subset.Options, "_drop_tables_default", []).extend(["GDEF", "GPOS", "GSUB", "MATH", "kern"])


def _usual_glyphs(whole: bytes) -> bytes:
    """With their kerning and ligatures, so that text is set as in the whole font."""
    options = subset.Options(glyph_names=True, recommended_glyphs=True, notdef_outline=True)
    options.drop_tables, options.legacy_kern, options.name_IDs = ["FFTM", "MATH"], True, ["*"]
    cutter = subset.Subsetter(options)
    cutter.populate(text="".join(_USUAL))
    cutter.subset(font := subset.load_font(io.BytesIO(whole), options))
    font.save(cut := io.BytesIO())
    return cut.getvalue()


@cache
def _small_font() -> bytes:
    return derived(_usual_glyphs, _FONT.read_bytes(), fontTools.version)


@contextlib.contextmanager
def quick_to_embed(figure: Figure) -> Iterator[None]:
    """Within the block a figure, which has been drawn before, has the small font if that does."""
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    fonts = [text.get_fontproperties() for text in texts]
    is_usual = all(_USUAL.issuperset(text.get_text()) for text in texts)
    if not is_usual or any(findfont(font) != str(_FONT) for font in set(fonts)):
        yield
        return
    with tempfile.NamedTemporaryFile(suffix=".ttf") as file:
        file.write(_small_font())
        file.flush()
        for font in fonts:
            font.set_file(file.name)
        try:
            yield
        finally:
            for font in fonts:
                font.set_file(None)
