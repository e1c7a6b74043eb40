"""What a site has: file systems, schedulers and a network."""
