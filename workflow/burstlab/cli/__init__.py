"""The `burstlab` command."""
