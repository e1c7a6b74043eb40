"""The MPI program that executes a frozen plan. It knows no experiment by name."""
