"""The bounded-buffer model of an application that computes and writes in turn.

Xie et al. 2020, section 2.1. Sizes and the rate are all for one node, or all for the whole job.
"""

from dataclasses import dataclass

WANTED_EFFICIENCY = 0.9


@dataclass(frozen=True)
class Output:
    burst_bytes: float
    bytes_per_s: float
    buffer_bytes: float = 0
    """0 for synchronous writes."""

    def stall_s(self, compute_s: float) -> float:
        """The stall per iteration, in the steady state. The burst waits for whatever the buffer has
        no room for, and its room is what has drained while the application computed."""
        room = min(self.buffer_bytes, self.bytes_per_s * compute_s)
        return max(self.burst_bytes - room, 0) / self.bytes_per_s

    def efficiency(self, compute_s: float) -> float:
        return compute_s / (compute_s + self.stall_s(compute_s))

    def shortest_interval_s(self, efficiency: float = WANTED_EFFICIENCY) -> float:
        """The least computing between two outputs that keeps this efficiency."""
        overflow_s = max(self.burst_bytes - self.buffer_bytes, 0) / self.bytes_per_s
        drain_s = self.burst_bytes / self.bytes_per_s
        return max(overflow_s * efficiency / (1 - efficiency), drain_s * efficiency)
