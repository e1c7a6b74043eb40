"""`python -m burstlab.cli.generate` rewrites the files that are made from the config's model.

With `--check` it only fails if they are out of date.
"""

import os
import sys


def main() -> None:
    os.environ["BURSTLAB_DESCRIBE"] = "1"  # Before the model is imported.
    from burstlab.config.reference import REFERENCE_PATH, SCHEMA_PATH, json_schema, reference
    from burstlab.design.registry import Config

    for path, text in ((SCHEMA_PATH, json_schema(Config)), (REFERENCE_PATH, reference(Config))):
        if sys.argv[1:] != ["--check"]:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is out of date; run python -m burstlab.cli.generate")


if __name__ == "__main__":
    main()
