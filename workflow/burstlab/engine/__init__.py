"""Between Snakemake and the package: wiring, recipes, running a step, and starting Snakemake."""
