# What the probe's image holds. MPICH has to match the launcher's, in pyproject.toml.
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - mpich=4.3.2
  - mpi4py=4.1.2
  - numpy=2.5.4
  - hdf5=2.1.0=mpi_mpich*
  - h5py=3.16.0=mpi_mpich*
  - libcurl  # For the HDF5 of probe-openmpi.yaml.
  - bash=5.2.37
  - sysroot_linux-64=2.28
