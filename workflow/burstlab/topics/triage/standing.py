"""How a part stands against its peers at the end of a triage: `verdict` in triage_parts.csv."""

from enum import StrEnum

from burstlab.search.parts import Part


class Standing(StrEnum):
    LIKE_PEERS = "like its peers"
    WITHIN_NOISE = "low, within the noise"
    RECOVERED = "recovered"
    NOT_SETTLED = "not settled"
    SLOW = "slow now"


def standing_of(part: Part) -> Standing:
    """A part's level is the median of its recent looks, so it may stay low after a recovery."""
    if part.slow:
        return Standing.SLOW
    if part.level >= part.bound:
        return Standing.LIKE_PEERS
    if part.in_doubt or part.low[-1]:
        return Standing.NOT_SETTLED
    return Standing.RECOVERED if any(part.low) else Standing.WITHIN_NOISE
