"""Which ranks play which client, from the host names that the ranks report."""

from collections import defaultdict

from burstlab.base.errors import UserError
from burstlab.formats.plan import Plan


def ranks_of_clients(plan: Plan, hosts: list[str]) -> list[list[int]]:
    """For each client, its ranks. All of a client's ranks are on one host."""
    on_host: dict[str, list[int]] = defaultdict(list)
    for rank, host in enumerate(hosts):
        on_host[host].append(rank)
    size = plan.processes_per_client
    groups = [
        (first, host, ranks[first : first + size])
        for host, ranks in on_host.items()
        for first in range(0, len(ranks) - size + 1, size)
        if first == 0 or plan.clients_may_share_hosts
    ]
    if len(groups) < plan.clients:
        got = ", ".join(f"{len(ranks)} on {host}" for host, ranks in list(on_host.items())[:8])
        raise UserError(
            f"the plan needs {plan.clients} nodes with {size} ranks each, and the launcher placed "
            f"{got}; make launch.launcher place {{ranks_per_node}} ranks on each node"
        )
    return [ranks for _, _, ranks in sorted(groups)[: plan.clients]]
