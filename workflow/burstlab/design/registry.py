"""The experiments there are, and the whole config model with their settings in it."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any, Self

from pydantic import create_model, model_validator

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
        __doc__="The experiments to do. One that is not listed is analysed only if imported.",
        **_fields,
    )


class Config(BaseConfig):
    """A burstlab study."""

    experiments: Experiments = Experiments()

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        """A study of imported files alone has neither a path nor experiments."""
        if self.filesystem.path and not self.chosen():
            raise ValueError(
                f"`experiments` lists no experiment; add any of {', '.join(EXPERIMENTS)}"
            )
        if not self.filesystem.path and (not self.filesystem.name or self.measures):
            raise ValueError("`filesystem.path` is missing; add it")
        return self

    @property
    def measures(self) -> bool:
        return bool(self.chosen()) and not self.synthetic

    def chosen(self) -> dict[str, Experiment]:
        return {name: settings for name, settings in self.experiments if settings is not None}
