"""Read an analysed study from Python: `python load_study.py STUDY`."""

import sys

import burstlab

study = burstlab.load(sys.argv[1])

pairs = study.pairs().query("status == 'ok' and direction == 'write'")
mib_per_s = pairs["bytes"] / pairs["seconds"] / 2**20
print("Median MiB/s of one writer, by target:")
print(mib_per_s.groupby(pairs["target"]).median().round(1).to_string())

print(f"Suspects: {len(study.table('suspects'))}")
print(f"Stragglers: {study.findings()['stragglers']['verdict']}")
print(f"Analysed with pandas {study.provenance()['analysed_with']['pandas']}")
