"""What the jobs of a site do with its storage, from Darshan logs (Carns et al. 2011)."""
