"""Holding the names in `notes` and `same_system` against the file systems that a study has."""

from collections.abc import Iterator

from burstlab.base.errors import UserError
from burstlab.base.plugins import topics
from burstlab.base.terminal import note
from burstlab.base.units import some_of
from burstlab.config.load import place_of
from burstlab.design.study import Study
from burstlab.ledger.inventory import Inventory
from burstlab.telemetry.kept import known_systems


def _held(study: Study, inventory: Inventory) -> Iterator[set[str]]:
    """Yield the names that are quickly known first. A topic's `systems` reads its kept files."""
    own = {study.config.filesystem.system, study.filed_name, *known_systems(study.folder)}
    yield own | {attempt.system for attempt in inventory.attempts}
    for topic in topics():
        if topic.kept and (kept := topic.kept(study)) and (module := topic.module("systems")):
            yield module.systems_in(study.folder, kept)


def check_systems(study: Study, inventory: Inventory) -> list[str]:
    """Refuse a note or a join that is about nothing in the study, and return lesser remarks."""
    config, held = study.config, set[str]()
    joins = {system: {*names} - {system} for system, names in config.same_system.items()}
    named = {name for own in config.notes for name in own.systems}
    if not (needed := (named - joins.keys()).union(*joins.values())) and not named:
        return []
    for names in _held(study, inventory):
        if needed | named - {name for name in joins if joins[name]} <= (held := held | names):
            return []
    path, known = study.folder / "config.yaml", f"it has {some_of(sorted(held), 20)}"
    remarks = []
    for system, names in joins.items():
        if unknown := sorted(names - held):
            place = place_of(path, ("same_system", system))
            remark = f"{place}: the study has no file system {some_of(unknown)}; {known}"
            if names.isdisjoint(held):
                raise UserError(remark)
            remarks.append(remark)
    usable = held.union(*({system, *names} for system, names in joins.items() if names))
    for number, own in enumerate(config.notes):
        if unknown := sorted({*own.systems} - usable):
            place = place_of(path, ("notes", number, "systems"))
            raise UserError(
                f"{place}: the note is about {some_of(unknown)}, which is no file system of the "
                f"study; it has {some_of(sorted(held | joins.keys()), 20)}"
            )
    return remarks


def remark_on_systems(study: Study, inventory: Inventory) -> None:
    """Warn of a wrong name, in a command that can do without: its data may be imported later."""
    try:
        check_systems(study, inventory)
    except UserError as error:
        note(f"{error}. The analysis will stop at this")
