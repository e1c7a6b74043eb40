"""Where a study keeps imported observations: a file for each import, of its `Study.imports`."""

from burstlab.ledger.kept import KeptFolder

FOLDER = KeptFolder("_observations", "[0-9]" * 6 + "-{}.csv.gz")
kept_files = FOLDER.files
