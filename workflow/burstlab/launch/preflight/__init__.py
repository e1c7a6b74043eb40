"""`burstlab check`: a small real job through the real launcher, and a look at space and quota."""
