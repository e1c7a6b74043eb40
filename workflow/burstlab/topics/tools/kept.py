"""Where a study keeps other tools' results: a file for each import."""

from burstlab.ledger.kept import KeptFolder

FOLDER = KeptFolder("_tools", "[0-9]" * 6 + "-{}.jsonl.gz")
kept_files = FOLDER.files
