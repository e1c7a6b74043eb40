# The image takes mpi4py, h5py and HDF5 from here, for a site's Open MPI.
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - mpi4py=4.1.2
  - hdf5=1.14.6=mpi_openmpi*
  - h5py=3.16.0=mpi_openmpi*
