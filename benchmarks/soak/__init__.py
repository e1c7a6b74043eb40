"""The trials of `faults.py`. Each raises AssertionError if burstlab lost or spoilt something."""
