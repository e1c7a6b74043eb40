"""Several file systems on one page, from the results of their studies."""
