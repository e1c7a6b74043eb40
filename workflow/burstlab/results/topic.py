"""What a topic declares. The Snakefile reads declarations, so they import no pandas."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from burstlab.results.findings import Severity, Verdict

if TYPE_CHECKING:
    from burstlab.config.fields import Section
    from burstlab.design.study import Study

# The kinds of data that a study may have. An experiment's name is one too, and so is the name of
# a topic that has kept files.
RUNS = "runs"
SEVERAL_HOSTS = "runs on several hosts"
APPLICATIONS = "runs of a kernel or an application"
WORKLOADS = "workloads of its own"
CRITERIA = "criteria for acceptance"
NOTES = "notes in its config"
FEWEST_DAYS = 14
MANY_DAYS = f"runs of one experiment on {FEWEST_DAYS} days or more"

BOXES = "Boxes span the quartiles, with a line at the median; dots are outliers."
"""For the caption of a box plot."""
YES_IS_A_PROBLEM = (Severity.PROBLEM, Severity.FINE)
YES_IS_TO_WATCH = (Severity.WATCH, Severity.FINE)
NO_IS_TO_WATCH = (Severity.FINE, Severity.WATCH)


@dataclass(frozen=True)
class Table:
    about: str
    columns: str
    """Names in order, each with `:text`, `:int` or `:bool` unless it holds floats. A name carries
    its unit, as in `burst_bytes` and `write_s`."""

    @cached_property
    def types(self) -> dict[str, str]:
        columns = (column.partition(":") for column in self.columns.split())
        return {name: kind or "float" for name, _, kind in columns}


@dataclass(frozen=True)
class Question:
    """What a finding answers, and the tables and figures that are its evidence."""

    text: str
    tables: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    without_data: tuple[str, str] = ("the study has no data on this", "measure or import some")
    """The answer in a study that has no data for the topic, and what would settle it."""
    headlines: tuple[str, str, str] = ("Yes", "No", "Not settled")
    """For `yes`, `no` and `unknown`, where the step gives none of its own."""
    severities: tuple[Severity, Severity] = (Severity.INFO, Severity.INFO)
    """Likewise for `yes` and `no`. That of `unknown` is `info`."""
    details: tuple[str, ...] = ()
    """Its further keys in findings.json, which are null unless the step gives them."""
    asked_by: tuple[str, ...] = ()
    """If there are any, a study asks it only with one of these kinds of data, or by answering."""
    next_step: str = ""
    """What to do if the answer is a problem, or one to watch."""

    @property
    def by_verdict(self) -> dict[str, tuple[str, Severity]]:
        usual = zip(self.headlines, [*self.severities, Severity.INFO], strict=True)
        return dict(zip(Verdict, usual, strict=True))


@dataclass(frozen=True)
class Figure:
    """Drawn by `draw`, in the module of its name under the topic's `figures/`."""

    tables: tuple[str, ...]
    caption: str
    counterpart: str = ""
    """In the topic's paper, such as `figure 7`."""
    experiment: str = ""
    """It is drawn only in a study that has this experiment, and gets only its instances."""
    needs: tuple[str, ...] = ()
    """Further kinds of data, all of which the study has to have."""
    when: tuple[str, ...] = ()
    """If there are any, it also has to have one of these."""
    over_time: bool = False
    """Whether it has an axis of time, and so shows the notes."""


@dataclass(frozen=True)
class Paper:
    authors: str
    title: str
    published: str


XIE = Paper(
    "Xie et al.",
    "Characterizing Output Bottlenecks of a Production Supercomputer: Analysis and Implications",
    "ACM Transactions on Storage, 2020",
)
CARNS = Paper(
    "Carns et al.",
    "Understanding and Improving Computational Science Storage Access through Continuous "
    "Characterization",
    "ACM Transactions on Storage, 2011",
)


@dataclass(frozen=True)
class Topic:
    package: str
    when: tuple[str, ...] = ()
    """Its rules exist only in a study that has kept files of the topic, or any of these."""
    kept: "Callable[[Study], list[str]] | None" = None
    """Lists its files under `measurements/`, as paths from the study folder."""
    optional: bool = False
    """Without data, an optional topic leaves no trace; another has empty tables and `unknown`."""
    stands_in_for: tuple[str, ...] = ()
    """Another topic's tables, which this one writes where that one has no data."""
    settings: "Mapping[str, type[Section]]" = field(default_factory=dict)
    """Its sections under `analysis` in the config."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    findings: Mapping[str, Question] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    paper: Paper | None = None
    order: int = 100
    """Its place in the report."""

    @property
    def name(self) -> str:
        """Of its folder and its rule file."""
        return self.package.rpartition(".")[2]

    def module(self, name: str) -> ModuleType | None:
        """Import one of the modules that a topic may have, such as `cli` or `section`."""
        full_name = f"{self.package}.{name}"
        return importlib.import_module(full_name) if find_spec(full_name) else None
