"""What an adaptive survey decided between its jobs, and how its instances are marked.

Each decision is a numbered file in `measurements/_decisions/<campaign>/<experiment>-<design>/`.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.formats.documents import encode
from burstlab.formats.plan import RunKey
from burstlab.formats.versions import refuse_newer

FORMAT_VERSION = 1
FOLDER_NAME = "_decisions"
POLICY = 1
"""The version of the rules that decide."""


class Part(StrEnum):
    """What an instance is there for."""

    SWEEP = "sweep"
    LEADS = "leads"
    """Its targets were chosen by how they had done."""
    STEPS = "steps"
    """Another load, on targets drawn at random."""


class Outcome(StrEnum):
    """What became of a target in one direction."""

    OPEN = "open"
    PASSED = "passed"
    SLOW = "slow"
    FAILS = "fails"
    ALONE = "alone"
    """It has no peer."""


class Stop(StrEnum):
    SETTLED = "settled"
    BUDGET = "budget"


REASONS: dict[str, str] = {
    Stop.SETTLED: "every target is settled",
    Stop.BUDGET: "the budget is spent; raise it to go on",
}


@dataclass(frozen=True)
class Policy:
    loss: float
    least_runs: int


def mark(part: Part, policy: Policy) -> str:
    """Return the end of an instance's setting. It goes wherever the pairs go, even into an export,
    so that no analysis takes chosen targets for random ones."""
    return f"adaptive={part};loss={policy.loss:.4f};least_runs={policy.least_runs}"


CHOSEN, OTHER_STEPS = (f";adaptive={part};" for part in (Part.LEADS, Part.STEPS))
_MARK = re.compile(rf"adaptive=({'|'.join(Part)});loss=(0\.\d{{4}});least_runs=([1-9]\d{{0,5}})$")


def marked(setting: str) -> tuple[Part, Policy] | None:
    match = _MARK.search(setting)
    if not match or not float(match[2]):
        return None
    return Part(match[1]), Policy(float(match[2]), int(match[3]))


@dataclass(frozen=True)
class Standing:
    """The targets, in one direction."""

    leads: dict[str, int] = field(default_factory=dict)
    """The visits that each open target is to get."""
    settled: dict[str, list[str]] = field(default_factory=dict)
    """The others, by their outcome."""


@dataclass(frozen=True)
class Decision:
    run: int
    """The run that it lays out, or the first that is not needed."""
    directions: dict[str, Standing]
    """Empty while nothing is known, so that every target is visited."""
    jobs: list[str] = field(default_factory=list)
    """Whose measurements it rests on."""
    stop: str = ""
    budget: dict[str, float | None] = field(default_factory=dict)
    """Of a stop for the budget: the limits then. It holds only as long as they do."""
    policy: int = POLICY

    def named(self, outcome: Outcome) -> list[str]:
        """List the targets that have this outcome in any direction."""
        own = (
            standing.leads if outcome == Outcome.OPEN else standing.settled.get(outcome, ())
            for standing in self.directions.values()
        )
        return sorted({name for names in own for name in names})


def folder_of(measurements: Path, key: RunKey) -> Path:
    return key.path(measurements / FOLDER_NAME, 1).parent


def read_decision(path: Path) -> Decision:
    try:
        fields = json.loads(path.read_bytes())
        refuse_newer(path, fields.pop("format_version"), FORMAT_VERSION)
        directions = {name: Standing(**own) for name, own in fields.pop("directions").items()}
        decision = Decision(directions=directions, **fields)
        counts = [decision.run, *(n for own in directions.values() for n in own.leads.values())]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError
        if decision.stop not in ("", *Stop):
            raise ValueError
        decision.named(Outcome.PASSED)
    except (ValueError, TypeError, KeyError, AttributeError):
        fix = "restore it, or remove it and the later ones, which are then decided again"
        raise UserError(f"{path} is damaged; {fix}") from None
    return decision


def read_decisions(measurements: Path, key: RunKey) -> dict[int, Decision]:
    """Return the decisions of the key's design by their numbers, oldest first."""
    paths = folder_of(measurements, key).glob("[0-9]*.json")
    numbered = sorted((int(path.stem), path) for path in paths if path.stem.isdecimal())
    return {number: read_decision(path) for number, path in numbered}


def latest(measurements: Path, key: RunKey) -> Decision | None:
    return next(reversed(read_decisions(measurements, key).values()), None)


def decision_for(measurements: Path, key: RunKey) -> Decision | None:
    """Return what was decided for the key's own run."""
    every = read_decisions(measurements, key).values()
    return next((decision for decision in every if decision.run == key.run), None)


def add_decision(measurements: Path, key: RunKey, number: int, decision: Decision) -> None:
    """Publish the decision. Raises FileExistsError if another command was first."""
    document = {"format_version": FORMAT_VERSION, **asdict(decision)}
    publish(folder_of(measurements, key) / f"{number:06d}.json", encode(document))
