"""Join the campaign's run files into pairs.h5."""

from collections.abc import Iterator
from pathlib import Path

from burstlab.errors import UserError
from burstlab.ledger.inventory import CACHE, Attempt, Inventory
from burstlab.schema import runfile
from burstlab.store import pairs
from burstlab.store.tables import write_table


def _read(attempts: list[Attempt]) -> Iterator[tuple[Attempt, runfile.RunFile]]:
    for attempt in attempts:
        try:
            yield attempt, runfile.read(Path(attempt.path), with_provenance=False)
        except runfile.UnreadableRunFile as error:
            CACHE.unlink(missing_ok=True)
            raise UserError(
                f"{attempt.path} has become unreadable ({error}); run the command again to "
                "analyse the rest without it"
            ) from None


def run(campaign: str, designs: dict[str, str], imports: str) -> None:
    attempts = Inventory.load(Path.cwd()).attempts_of(campaign, designs, imports)
    pairs.collect(_read(attempts), pairs.first_instance_numbers(attempts))
    write_table(
        "targets",
        pairs.read_frame("targets", pairs.TARGET_COLUMNS).rename(columns={"name": "target"}),
    )
