# A site's own analysis. Copy this file into a study, and add to its config:
#
#   custom_rules: [slowest_runs.smk]
#
# Paths start at the study. The report shows what is under results/custom/, with each docstring.


rule slowest_runs:
    """Each run's median aggregate bandwidth, slowest first."""
    input:
        instances="results/tables/instances.csv",
    output:
        table="results/custom/slowest_runs.csv",
    run:
        import pandas as pd

        instances = pd.read_csv(input.instances).query("counted and direction == 'write'")
        medians = instances.groupby(["experiment", "run"])["aggregate_bytes_per_s"].median()
        medians.sort_values().to_csv(output.table)


rule plot_slowest_runs:
    """The ten slowest runs."""
    input:
        table="results/custom/slowest_runs.csv",
    output:
        figure="results/custom/slowest_runs.png",
    run:
        import pandas as pd
        from matplotlib.figure import Figure

        runs = pd.read_csv(input.table).head(10)
        figure = Figure(figsize=(7, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="Median aggregate bandwidth (MiB/s)")
        labels = runs["experiment"] + ", run " + runs["run"].astype(str)
        axes.barh(labels, runs["aggregate_bytes_per_s"] / 2**20)
        axes.invert_yaxis()
        figure.savefig(output.figure)
