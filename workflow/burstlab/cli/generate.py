"""`python -m burstlab.cli.generate` rewrites the files that are made from declarations.

With `--check` it only fails if they are out of date.
"""

import os
import sys
from collections.abc import Iterator

from burstlab.base.plugins import topics
from burstlab.base.project import ROOT

_INTRODUCTION = """\
# Tables

<!-- Generated from the topics' declarations by `python -m burstlab.cli.generate`. -->

These are in `results/tables/`, as CSV. A column's name gives its unit: `bytes`, `_s` and `seconds`,
`bytes_per_s`, `hours`. Times are UTC, in ISO 8601. `_low` and `_high` bound a 95 % interval. An
empty cell is not known. A column holds floats unless it is marked as text, `int` or `bool`.
"""


def _table_reference() -> Iterator[str]:
    yield _INTRODUCTION
    for topic in (topic for topic in topics() if topic.tables):
        absent = "these tables do not exist" if topic.optional else "they have only their headers"
        yield f"## {topic.name}\n\nIn a study without such data, {absent}.\n"
        yield "| Table | What it holds | Columns |\n|---|---|---|"
        for name, table in topic.tables.items():
            columns = (f"`{column}` ({kind})" for column, kind in table.types.items())
            yield f"| `{name}` | {table.about} | {', '.join(columns).replace(' (float)', '')} |"
        yield ""


def main() -> None:
    os.environ["BURSTLAB_DESCRIBE"] = "1"  # Before the model is imported.
    from burstlab.config.reference import REFERENCE_PATH, SCHEMA_PATH, json_schema, reference
    from burstlab.design.registry import Config

    texts = {SCHEMA_PATH: json_schema(Config), REFERENCE_PATH: reference(Config)}
    for path, text in {**texts, ROOT / "docs/tables.md": "\n".join(_table_reference())}.items():
        if sys.argv[1:] != ["--check"]:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is out of date; run python -m burstlab.cli.generate")


if __name__ == "__main__":
    main()
