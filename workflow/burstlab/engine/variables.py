"""The environment variables in which the `burstlab` command tells the Snakefile what to do."""

STUDY = "BURSTLAB_STUDY"
CAMPAIGN = "BURSTLAB_CAMPAIGN"
PHASE = "BURSTLAB_PHASE"
"""`measure` or `analyse`. Plain `snakemake` does both in one go."""
WARM_UP = "BURSTLAB_WARM_UP"
"""Not empty if the steps run here, and are to start from the warm process."""
