"""Where a study keeps its triages."""

from pathlib import Path

from burstlab.formats.plan import SEARCH, TRIAGE, RunKey
from burstlab.ledger.kept import KeptFolder


def key_of(campaign: str, run: int) -> RunKey:
    return RunKey(campaign, TRIAGE, SEARCH, run)


def kept_files(study: Path, campaign: str) -> list[str]:
    return KeptFolder(str(key_of(campaign, 1).path(Path(), 1).parent), "[!.]*.h5").files(study)
