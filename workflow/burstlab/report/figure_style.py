"""The step that checks the figures' style, so that a mistake is told only once."""

import difflib
from pathlib import Path

import matplotlib
from matplotlib import font_manager

from burstlab.base.errors import UserError
from burstlab.base.messages import say
from burstlab.base.publish import write_json
from burstlab.base.units import some_of
from burstlab.plotting.style import WIDTH_IN, as_parameter, styled
from burstlab.plotting.style_file import Setting, is_file, path_of, read_style

_KEY = "`analysis.figures.style`"
_LEAST_POINTS, _MOST_POINTS = 3, 36


def _file(study: Path, style: str) -> Path:
    folder = Path(matplotlib.get_data_path(), "stylelib")
    built_in = {path.stem: path for path in folder.glob("*.mplstyle")}
    if is_file(path := path_of(study, style)):
        return path
    if style in built_in:
        return built_in[style]
    raise UserError(f"{_KEY}: there is no file {path}, and matplotlib has no style of that name")


def _mistake(setting: Setting) -> str:
    key, known = setting.key, list(map(str, matplotlib.rcParamsDefault))
    if key not in known:
        hint = "".join(f"; did you mean `{it}`?" for it in difflib.get_close_matches(key, known, 1))
        return f"matplotlib has no setting `{key}`{hint}"
    if not setting.is_about_looks:
        return ""
    if not setting.value:
        return f"`{key}` has no value; a # starts a comment, so write a colour without it"
    try:
        value = as_parameter(key, setting.value)
    except (ValueError, TypeError) as error:
        return f"`{key}`: {str(error).removeprefix(f'Key {key}: ')[:200]}"
    is_of_text = key.endswith(("font.size", "fontsize", "labelsize", "titlesize"))
    if is_of_text and isinstance(value, float) and not _LEAST_POINTS <= value <= _MOST_POINTS:
        return f"`{key}` should be from {_LEAST_POINTS} to {_MOST_POINTS} points"
    return ""


def _check_fonts(path: Path) -> None:
    """Matplotlib would put its own font in place of a missing one, and say so only in the log."""
    try:
        font = font_manager.findfont(font_manager.FontProperties(), fallback_to_default=False)
    except ValueError:
        fonts = {str(key): value for key, value in matplotlib.rcParams.items()}
        names = [name for it in fonts["font.family"] for name in fonts.get(f"font.{it}", [it])]
        raise UserError(
            f"{path}: matplotlib finds no font {some_of(names, 3)}; name another, or install it "
            f"and remove the fontlist in {matplotlib.get_cachedir()}"
        ) from None
    with Path(font).open("rb") as file:
        if file.read(4) == b"OTTO":
            raise UserError(f"{path}: {font} is not TrueType, which the PDFs embed; name another")


def run(study: Path, looks: Path, style: str) -> None:
    settings = read_style(path := _file(study, style))
    for setting in settings:
        if mistake := _mistake(setting):
            raise UserError(f"{path}, line {setting.line}: {mistake}")
    applied = {setting.key: setting.value for setting in settings if setting.is_about_looks}
    with styled(WIDTH_IN, applied):
        _check_fonts(path)
    if others := [setting.key for setting in settings if not setting.is_about_looks]:
        say(f"{path.name}: only fonts, colours and lines are applied, and not {some_of(others, 5)}")
    write_json(looks, applied)
