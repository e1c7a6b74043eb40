"""Where a study keeps its iostat recordings."""

from burstlab.ledger.kept import KeptFolder

FOLDER = KeptFolder("_iostat", "[!.]*.npz")
kept_files = FOLDER.files
