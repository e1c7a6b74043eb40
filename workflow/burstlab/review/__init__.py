"""One page for a period, from the results of a study."""
