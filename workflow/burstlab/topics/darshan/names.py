"""Pseudonyms for the columns that name people, programs, logs and mount points."""

from burstlab.results.pseudonyms import Hide, Names
from burstlab.topics.darshan.format import DAOS_MOUNT
from burstlab.topics.darshan.wording import with_names_replaced


def hide_program(names: Names, program: str) -> str:
    return program if program == "unknown" else names("program", program)


def _project(names: Names, project: str) -> str:
    """Hide a project, or the user or program that stands for one that is not known."""
    kind, _, name = project.partition(" ")
    if kind in ("user", "program") and name:
        return names(kind, name)
    return project if project == "another user" else names("project", project)


def hide_mount(names: Names, mount: str) -> str:
    return mount if mount == DAOS_MOUNT else names.path(mount)


def _advice(names: Names, advice: str) -> str:
    if not advice.startswith("Hello,"):  # A site's own table may have such a column too.
        return names.text(advice)
    hiders = {"program": hide_program, "under": hide_mount}
    return with_names_replaced(advice, lambda word, name: hiders[word](names, name))


COLUMNS: dict[str, Hide] = {
    **dict.fromkeys(("log", "copy_of", "worst_log"), lambda names, log: names("log", log)),
    **dict.fromkeys(("project", "top_project"), _project),
    "user": lambda names, user: names("user", user),
    "executable": hide_program,
    "mount": hide_mount,
    "advice": _advice,
}
