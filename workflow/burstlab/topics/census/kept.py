"""Where a study keeps its censuses, also those that were cut short."""

from burstlab.ledger.kept import KeptFolder

FOLDER = KeptFolder("_census", "[!.]*.whole.json.gz", "[!.]*.partial.json.gz")
kept_files = FOLDER.files
