"""What each figure is drawn with."""

from importlib.util import find_spec

from burstlab.base.widths import inches_of
from burstlab.engine.recipes import Recipe, RecipeInput
from burstlab.engine.wiring import Wiring
from burstlab.plotting.style_file import checksum


def _style(wiring: Wiring) -> str:
    """Return a text that changes with the style, and with any setting in its file."""
    name = wiring.study.config.analysis.figures.style
    return f"{name} {checksum(wiring.study.folder, name)}" if name else ""


def style_recipe(wiring: Wiring) -> RecipeInput:
    settings = {"style": wiring.study.config.analysis.figures.style}
    return wiring.recipes.add_each(
        {"": Recipe("report.figure_style", settings, (), _style(wiring))}
    )


def figure_recipes(wiring: Wiring) -> dict[str, Recipe]:
    config, style, recipes = wiring.study.config, _style(wiring), {}
    for topic in wiring.topics.values():
        pseudonyms = [*filter(find_spec, [f"{topic.package}.names"])]
        for name in filter(wiring.figures.__contains__, topic.figures):
            module = f"{topic.package}.figures.{name}"
            settings = {
                "module": module,
                "experiment": topic.figures[name].experiment,
                "dpi": config.analysis.figures.dpi,
                "width_in": inches_of(config.analysis.figures.width),
                "titles": config.analysis.figures.titles,
                "synthetic": config.synthetic,
                "names": config.report.names,
            }
            if topic.figures[name].over_time and config.notes:
                settings["noted"] = wiring.study.noted | {"system": wiring.study.system}
            recipes[name] = Recipe("report.figure", settings, (module, *pseudonyms), style)
    return recipes
