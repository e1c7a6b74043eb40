"""Re-laying an instance around targets that cannot be used. Every rank gets the same answer."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from burstlab.formats.plan import Instance, Layout, Target


def avoiding(
    instance: Instance, bad: Collection[str], targets: Sequence[Target]
) -> Instance | None:
    """The instance with a spare target in place of each bad one, or None if nothing is left.

    An instance on one server stays on it, and one over many stays evenly spread. A spare is of the
    same tier. Where there is none, the stripe is dropped, or the file with its writers.
    """
    used = list(dict.fromkeys(name for file in instance.files for name in file.targets))
    if not any(name in bad for name in used):
        return instance
    server_of = {target.name: target.server for target in targets}
    one_server = len(used) > 1 and len({server_of[name] for name in used}) == 1
    load = Counter(server_of[name] for name in used if name not in bad)
    taken = {*used, *bad}
    tier_of = {target.name: target.tier for target in targets}
    pool = instance.work.pool if instance.work else ""
    order = [t.name for t in targets if not t.unusable and pool in ("", *t.pool.split(";"))]
    stand_in: dict[str, str | None] = {name: name for name in used}
    for name in (name for name in used if name in bad):
        after = order.index(name) if name in order else 0
        left = (spare for spare in order[after:] + order[:after] if spare not in taken)
        left = (spare for spare in left if tier_of[spare] == tier_of[name])
        spares = [spare for spare in left if not one_server or server_of[spare] == server_of[name]]
        stand_in[name] = spare = min(spares, key=lambda free: load[server_of[free]], default=None)
        if spare:
            taken.add(spare)
            load[server_of[spare]] += 1

    files: dict[int, Layout] = {}
    for number, file in enumerate(instance.files):
        names = tuple(filter(None, map(stand_in.get, file.targets)))
        if names or not file.targets:
            files[number] = replace(file, targets=names)
    renumbered = {old: new for new, old in enumerate(files)}
    writers = tuple(
        replace(w, file=renumbered[w.file]) for w in instance.writers if w.file in files
    )
    return replace(instance, files=tuple(files.values()), writers=writers) if writers else None
