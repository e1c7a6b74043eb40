"""Refusing to add runs to those that measured another part of a Lustre file system.

A design hash comes from the config alone, so it cannot hold the pool that a directory inherits."""

from collections.abc import Iterator, Sequence

from burstlab.base.units import some_of
from burstlab.design.base import Site
from burstlab.design.planner import scope_of
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import APPLICATION, RunKey, Storage
from burstlab.ledger.inventory import Inventory


def _in_words(scope: dict[str, str | None]) -> str:
    pool = f" in the pool {scope['lustre_pool']}" if scope["lustre_pool"] else ""
    return f"{scope['lustre_medium']}{pool}"


def _difference(run: runfile.RunFile, storage: Storage, site: Site, every_tier: bool) -> str:
    now = scope_of(storage, site)
    if now.keys() <= run.provenance.keys():
        then = {key: run.provenance[key] for key in now}
        return (
            ""
            if then == now
            else f"measured {_in_words(then)}, and new ones would measure {_in_words(now)}"
        )
    # A run that records no scope shows it by the targets that it wrote to.
    rows = {*run.tables["pairs"]["target"].tolist(), *run.tables["layouts"]["target"].tolist()}
    written = {run.tables["targets"]["name"][row] for row in rows - {runfile.NONE}}
    outside = [
        target.name
        for target in (*site.targets, *site.unusable)
        if target.name in written and not target.for_default
        if (target.tier and not every_tier)
        or (storage.pools and set(storage.pools).isdisjoint(target.pool.split(";")))
    ]
    return f"wrote to {some_of(outside)}, and new ones keep to {_in_words(now)}" if outside else ""


def scope_refusals(
    study: Study, inventory: Inventory, storage: Storage, site: Site, missing: Sequence[RunKey]
) -> Iterator[str]:
    if storage.backend != "lustre":
        return
    wanted = {(key.campaign, key.experiment, key.design) for key in missing}
    columns = {"targets": ["name"], "pairs": ["target"], "layouts": ["target"]}
    for attempt in sorted(inventory.attempts, key=lambda attempt: -attempt.start):
        key = attempt.key
        if (design := (key.campaign, key.experiment, key.design)) not in wanted:
            continue
        settings = study.designs[key.experiment].settings
        if settings.ROLE == APPLICATION:  # It places its own files.
            continue
        run = runfile.read(study.folder / attempt.path, columns)
        if difference := _difference(run, storage, site, settings.EVERY_TIER):
            fix = "start a campaign with --campaign, or set `filesystem.pools`"
            yield f"the stored runs of {key.experiment} {difference}; to keep them apart, {fix}"
            return
        if "lustre_medium" in run.provenance:  # All before it passed this test then.
            wanted.remove(design)
