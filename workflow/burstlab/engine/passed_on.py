"""The arguments that a user passes on to Snakemake."""

from collections.abc import Sequence
from itertools import takewhile

_LOOKING_ONLY = {
    *("-n", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--filegraph", "--summary", "-S"),
    *("--detailed-summary", "-D", "--list", "-l", "--lint", "--delete-all-output", "--report"),
    *("--unlock", "--help", "-h", "--version"),
}
_NAMING_RULES = ("--until", "-U", "--forcerun", "-R")
_MEASURING_RULES = {"image", "probe"}


def only_looks(arguments: Sequence[str]) -> bool:
    """Whether Snakemake has been asked for something other than running the workflow."""
    return any(word.partition("=")[0] in _LOOKING_ONLY for word in arguments)


def makes_the_report(arguments: Sequence[str]) -> bool:
    """If not, the report on disk may be an earlier one."""
    stops_early = {"--until", "-U", "--omit-from", "-O"} & {it.split("=")[0] for it in arguments}
    return not (stops_early or only_looks(arguments))


def for_measuring(arguments: Sequence[str]) -> list[str]:
    """Without the options that name steps of the analysis, which come after all the probes."""
    kept, rest = [], list(arguments)
    while rest:
        word = rest.pop(0)
        values = list(takewhile(lambda it: not it.startswith("-"), rest))
        option, _, joined = word.partition("=")
        if option in _NAMING_RULES and {*values, joined} - {"", *_MEASURING_RULES}:
            del rest[: len(values)]
        else:
            kept.append(word)
    return kept
