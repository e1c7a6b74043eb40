"""A history of benchmark results (Lockwood et al. 2018), and the shifts in it."""
