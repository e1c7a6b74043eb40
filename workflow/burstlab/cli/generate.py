"""`python -m burstlab.cli.generate` rewrites the files that are made from the config's model."""

from burstlab.config.reference import REFERENCE_PATH, SCHEMA_PATH, json_schema, reference
from burstlab.design.registry import Config

if __name__ == "__main__":
    SCHEMA_PATH.write_text(json_schema(Config))
    REFERENCE_PATH.write_text(reference(Config))
