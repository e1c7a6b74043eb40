"""The MPI program that executes a frozen plan. It knows no experiment by name."""

ERROR_PREFIX = "burstlab probe: "
"""Marks the line of a job's log that says why the probe gave up."""
