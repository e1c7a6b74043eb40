"""What each figure is drawn with."""

from importlib.util import find_spec

from burstlab.engine.recipes import Recipe
from burstlab.engine.wiring import Wiring


def figure_recipes(wiring: Wiring) -> dict[str, Recipe]:
    config, recipes = wiring.study.config, {}
    for topic in wiring.topics.values():
        pseudonyms = [*filter(find_spec, [f"{topic.package}.names"])]
        for name in filter(wiring.figures.__contains__, topic.figures):
            module = f"{topic.package}.figures.{name}"
            settings = {
                "module": module,
                "experiment": topic.figures[name].experiment,
                "dpi": config.analysis.figures.dpi,
                "synthetic": config.synthetic,
                "names": config.report.names,
            }
            recipes[name] = Recipe("report.figure", settings, (module, *pseudonyms))
    return recipes
