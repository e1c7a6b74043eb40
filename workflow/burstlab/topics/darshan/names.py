"""Pseudonyms for the columns that name people, programs, logs and mount points."""

from burstlab.results.pseudonyms import Hide, Names


def hide_program(names: Names, program: str) -> str:
    return program if program == "unknown" else names("program", program)


def _project(names: Names, project: str) -> str:
    """Hide a project, or the user or program that stands for one that is not known."""
    kind, _, name = project.partition(" ")
    if kind in ("user", "program") and name:
        return names(kind, name)
    return project if project == "another user" else names("project", project)


COLUMNS: dict[str, Hide] = {
    **dict.fromkeys(("log", "copy_of", "worst_log"), lambda names, log: names("log", log)),
    **dict.fromkeys(("project", "top_project"), _project),
    "user": lambda names, user: names("user", user),
    "executable": hide_program,
    "mount": Names.path,
}
