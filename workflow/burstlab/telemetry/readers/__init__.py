"""One reader for each source. Each gives a list of `Series`."""
