"""Which queue takes a job."""

from dataclasses import dataclass

from burstlab.base.errors import UserError
from burstlab.base.units import counted, format_duration
from burstlab.config.scheduler import Queue, Scheduling

SPARE_S = 300
"""For a job to start and to end."""


@dataclass(frozen=True)
class Slot:
    queue: Queue
    nodes: int
    """To ask for: the job's own, or the queue's least."""
    walltime_s: float
    """That the job may use."""


def _queues(settings: Scheduling) -> list[Queue]:
    listed = [queue for queue in settings.queues if settings.queue in (None, queue.name)]
    return listed or [Queue(name=settings.queue)]


def slot_for(settings: Scheduling, nodes: int, needed_s: float, wanted_s: float) -> Slot | None:
    """Choose by the fewest idle nodes, then by the most of `wanted_s`, then by the list's order."""
    slots = [
        Slot(queue, max(nodes, queue.min_nodes), min(wanted_s, queue.longest_s))
        for queue in _queues(settings)
        if nodes <= (queue.max_nodes or nodes) and needed_s <= queue.longest_s
    ]
    return min(slots, key=lambda slot: (slot.nodes, -slot.walltime_s), default=None)


def _limits(queue: Queue) -> str:
    nodes = f"to {queue.max_nodes:,}" if queue.max_nodes else "or more"
    time = f" for {format_duration(queue.max_walltime)}" if queue.max_walltime else ""
    return f"{queue.name or 'the default'} takes {queue.min_nodes:,} {nodes} nodes{time}"


def fitting_slot(settings: Scheduling, nodes: int, needed_s: float, wanted_s: float) -> Slot:
    """Return `slot_for`. Raise UserError if there is none, or if it leaves too much idle."""
    slot = slot_for(settings, nodes, needed_s, wanted_s)
    idle = (slot.nodes - nodes) * (needed_s + SPARE_S) / 3600 if slot else 0
    if slot and idle <= settings.idle_node_hours:
        return slot
    job = counted(nodes, "node") + (f" for {format_duration(needed_s)}" if needed_s else "")
    fix = "change the job's size, or correct `scheduler.queues`"
    if slot:
        enough = f"`scheduler.idle_node_hours: {idle + 0.06:.1f}`"
        fix += f", or let it ask for {slot.nodes:,} with {enough}"
    limits = ", ".join(map(_limits, _queues(settings)))
    raise UserError(f"no queue takes a job of {job} ({limits}); {fix}")
