"""The figure of a triage."""
