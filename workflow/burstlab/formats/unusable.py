"""Why targets were left out, in words."""

from collections import defaultdict
from collections.abc import Iterable

from burstlab.base.units import some_of
from burstlab.formats.plan import NOT_CHOSEN, Target

HANGS = "did not answer within "
"""Begins the reason why a triage left a directory out."""


def skipped_targets(targets: Iterable[Target]) -> list[str]:
    """The unusable targets that the config does want, in one clause for each reason."""
    by_reason = defaultdict(list)
    for target in targets:
        if target.unusable not in ("", NOT_CHOSEN):
            by_reason[target.unusable].append(target.name)
    return [f"{some_of(names)}: {reason}" for reason, names in by_reason.items()]
