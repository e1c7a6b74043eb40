"""The MPI program that executes a frozen plan. It knows no experiment by name."""

ERROR_PREFIX = "burstlab probe: "
"""Marks the line of a job's log that says why the probe gave up."""
WORLD_PREFIX = "burstlab world: "
"""Marks the line in which `hello` says how many ranks and hosts it found."""
LAUNCHED = "launched.json"
"""In a job's folder: the provenance that was not known until the job had started."""
