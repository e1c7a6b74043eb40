"""Which components are alike: those of one configured class, or else of one pool."""

import contextlib
import fnmatch
from collections.abc import Mapping, Sequence

from burstlab.base.errors import UserError
from burstlab.machine.filesystems.lustre.names import ost_index, ost_indices
from burstlab.machine.topology.hosts import expand, host_key


def _matching(pattern: str, names: Sequence[str], kind: str) -> set[str]:
    matching = {name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)}
    with contextlib.suppress(ValueError):
        listed = set(expand(pattern))
        matching.update(name for name in names if name in listed or host_key(name) in listed)
    with contextlib.suppress(ValueError):
        indices = ost_indices([pattern]) if kind == "target" else ()
        for name in names if indices else ():
            with contextlib.suppress(ValueError):
                matching.update([name] if ost_index(name) in indices else [])
    return matching


def configured_classes(
    names: Mapping[str, Sequence[str]], classes: Mapping[str, Sequence[str]]
) -> dict[str, dict[str, str]]:
    """For each kind of component, the class of those that are in one."""
    class_of: dict[str, dict[str, str]] = {kind: {} for kind in names}
    for label, patterns in classes.items():
        for kind, of_kind in class_of.items():
            matches = (_matching(pattern, names[kind], kind) for pattern in patterns)
            for name in sorted(set().union(*matches)):
                if of_kind.setdefault(name, label) != label:
                    raise UserError(
                        f"`analysis.components.classes`: {kind} {name} is in both {of_kind[name]} "
                        f"and {label}; keep it in one"
                    )
    return class_of
