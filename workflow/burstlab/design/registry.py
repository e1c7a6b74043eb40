"""The experiments there are, and the whole config model with their settings in it."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, create_model

from burstlab.config.fields import Section
from burstlab.config.model import BaseConfig
from burstlab.design import experiments
from burstlab.design.base import Experiment

EXPERIMENTS: dict[str, type[Experiment]] = {
    module.name: importlib.import_module(f"{experiments.__name__}.{module.name}").Settings
    for module in pkgutil.iter_modules(experiments.__path__)
}

if TYPE_CHECKING:
    Experiments = Section
else:
    _fields: dict[str, Any] = {name: (kind | None, None) for name, kind in EXPERIMENTS.items()}
    Experiments = create_model(
        "Experiments",
        __base__=Section,
        __doc__="The experiments to do. One that is not listed is neither measured nor analysed.",
        **_fields,
    )


def _not_empty(chosen: Experiments) -> Experiments:
    if all(settings is None for _, settings in chosen):
        raise ValueError(f"lists no experiment; add any of {', '.join(EXPERIMENTS)}")
    return chosen


class Config(BaseConfig):
    """A burstlab study."""

    experiments: Annotated[Experiments, AfterValidator(_not_empty)]

    def chosen(self) -> dict[str, Experiment]:
        return {name: settings for name, settings in self.experiments if settings is not None}
