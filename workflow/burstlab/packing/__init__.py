"""A study as one archive, to be analysed elsewhere."""
