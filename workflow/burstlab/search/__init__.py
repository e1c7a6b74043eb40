"""One job that chooses each step from those before it, to find what is slow now.

It does no I/O itself, so the probe, the analysis and a simulation all run the same code.
"""

PROCESS_NAME = "burstlab"
"""Of a search's ranks. A server's job_stats may know them by nothing else."""
