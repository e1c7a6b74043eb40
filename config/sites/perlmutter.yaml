# Perlmutter's CPU nodes, at NERSC. Made from parts of the site's guide, and not tried there.
# It lists no limits of size or time; `burstlab check` asks Slurm about your largest job.
profile: slurm

filesystem:
  path: /pscratch/sd/U/USER # Your $SCRATCH.

scheduler:
  account: # Your project.
  memory: default
  flags: [--constraint=cpu, --qos=regular] # Without a QOS, a job goes to `debug`.

container: never # There is no Apptainer. For Shifter and podman-hpc, see docs/mpi.md.

launch:
  launcher: srun --kill-on-bad-exit -N {nodes} -n {ranks} --ntasks-per-node {ranks_per_node}
  mpi: site
