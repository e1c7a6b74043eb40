# Snakemake reads this by itself, whichever other profile is in use.

# Every output can be made again, and measurements are never outputs.
rerun-incomplete: true
# Snakemake's lock would outlive a killed driver. The ledger keeps probes apart.
nolock: true
keep-going: true
