"""The experiments, and the config's whole model: with their settings, and the topics'."""

import importlib
import pkgutil
import re
from typing import TYPE_CHECKING, Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, SerializerFunctionWrapHandler, create_model

from burstlab.base.plugins import topics
from burstlab.config.fields import Section
from burstlab.config.model import Analysis, BaseConfig
from burstlab.design import experiments
from burstlab.design.application import Application
from burstlab.design.base import Experiment, Measurable
from burstlab.design.criteria import Criterion
from burstlab.design.workload import Workload

EXPERIMENTS: dict[str, type[Experiment]] = {
    module.name: importlib.import_module(f"{experiments.__name__}.{module.name}").Settings
    for module in pkgutil.iter_modules(experiments.__path__)
}

if TYPE_CHECKING:
    Experiments = Section
    WholeAnalysis = Analysis
else:
    _sections = {key: (kind, kind()) for topic in topics() for key, kind in topic.settings.items()}
    WholeAnalysis = create_model(
        "Analysis", __base__=Analysis, __doc__=Analysis.__doc__, **_sections
    )
    _fields: dict[str, Any] = {name: (kind | None, None) for name, kind in EXPERIMENTS.items()}
    _DOC = "The experiments to do. One that is not listed is analysed only if imported."
    Experiments = create_model("Experiments", __base__=Section, __doc__=_DOC, **_fields)


def spelt_alike(experiments: object) -> object:
    """Read `hacc-io` as `hacc_io`, and `lammps: true` as `lammps` with its defaults."""
    if not isinstance(experiments, dict):
        return experiments
    sections = {}
    for written, settings in experiments.items():
        name = str(written).replace("-", "_")
        if name in sections:
            raise ValueError(f"{name} stands twice; remove one")
        if settings is True or (settings is None and name != written):
            settings = {}
        sections[name if name in EXPERIMENTS else written] = None if settings is False else settings
    return sections


def _check_name(name: str) -> str:
    if name.replace("-", "_") in EXPERIMENTS:
        raise ValueError(f"{name} is one of burstlab's experiments; choose another name")
    if not re.fullmatch(r"\w[\w.+-]{0,39}", name, re.ASCII):
        raise ValueError("a name takes up to 40 letters, digits, dots, dashes and underscores")
    return name


class Config(BaseConfig):
    """A burstlab study."""

    analysis: WholeAnalysis = WholeAnalysis()
    experiments: Annotated[Experiments, BeforeValidator(spelt_alike)] = Experiments()
    applications: dict[Annotated[str, AfterValidator(_check_name)], Application] = {}
    workloads: dict[Annotated[str, AfterValidator(_check_name)], Workload] = {}
    acceptance: list[Criterion] = []

    @pydantic.field_serializer("experiments", mode="wrap")
    def _without_the_others(self, value: object, dump: SerializerFunctionWrapHandler) -> object:
        """Leave out the unchosen: in a file, a name with nothing after it is switched on."""
        return {name: settings for name, settings in dump(value).items() if settings is not None}

    @pydantic.model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        """Require a path, unless the study has only imported files."""
        if not self.filesystem.path and (not self.filesystem.name or self.measures):
            raise ValueError("`filesystem.path` is missing; add it")
        others = {*self.applications, *type(self.experiments).model_fields}
        if twice := sorted(others & self.workloads.keys()):
            raise ValueError(f"`workloads.{twice[0]}` has the name of an application or experiment")
        return self

    @property
    def measures(self) -> bool:
        return bool(self.chosen()) and not self.synthetic

    def chosen(self) -> dict[str, Measurable]:
        """Return the section of each thing to measure. A custom experiment's is as written."""
        built_in = {name: settings for name, settings in self.experiments if settings is not None}
        return built_in | self.applications | self.workloads
