"""What the page for a vendor gets from the config."""

from burstlab.design import repeating
from burstlab.engine.fingerprint import templates_in
from burstlab.engine.recipes import Recipe, RecipeInput
from burstlab.engine.wiring import Wiring


def page_for_vendor(wiring: Wiring) -> RecipeInput:
    study, config = wiring.study, wiring.study.config
    settings = {
        "repeat": {
            "config": repeating.config_text(study),
            "equivalents": repeating.other_tools(study),
        },
        "settings": {
            "system": study.system,
            "campaign": config.campaign,
            "synthetic": config.synthetic,
            "real_names": config.report.names,
        },
    }
    templates = templates_in(["burstlab.pages", "burstlab.topics.acceptance"])
    return wiring.recipes.add_each({"": Recipe("acceptance.page", settings, (), templates)})
