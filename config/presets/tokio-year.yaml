# The year of Lockwood et al. 2018 on Edison, Cori and Mira, from the authors' own data
# (doi:10.5281/zenodo.1345780). It measures nothing:
#   burstlab import tokio STUDY *-summaries_*.csv.gz
#   burstlab analyse STUDY
# docs/methods.md has the method, docs/benchmarks.md the results, and docs/config.md every key.

filesystem:
  name: Edison, Cori and Mira

analysis:
  practical_size: 0.1 # Effects under 10 % do not count as findings.
  year:
    rows: # The authors' own filters.
      complete_only: true
      since: 2017-02-14
      before: 2018-02-15
      above_processes: 1024 # Cori also had a smaller series of runs.
      above_size: 1GiB
      exclude_probes: [hacc_io_write_shared_write] # HACC writes a file per process.
      max_coverage: 1.2
    trends:
      short_days: 14
      long_days: 49
      correlation_p: 1.0e-5
      anomaly_p: 0.1
