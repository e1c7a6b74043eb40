"""What benchmarks' logs have in common: a launcher's labels, a command line and a folder."""

import re

MOST_BYTES_PER_S = 1e15
MOST_BYTES_PER_S_OF_A_PROCESS = 1e12
"""Both are well above what any memory delivers, so a faster result moved no data."""

_LABEL_IN_FRONT = re.compile(r"^(?: *\d+: ?|[\w.-]+ +\d+: )+", re.MULTILINE)
"""Of `srun --label`, and of PALS, which names the host too."""
_LABEL_ANYWHERE = re.compile(r"\[\d+\] |\[[\w.@-]{1,80},\d+\](?:\[[^\]\n]{0,80}\])*<std\w+>: ?")
"""Of MPICH and Open MPI, which label each piece of a line as it arrives."""
_OF_ONE_JOB = re.compile(
    r"tmp\.\w{6,}|(?:job|run|slurm|pbs)[-_.]?\d+"
    r"|(?:19|20)\d\d[-_.]\d\d[-_.]\d\d(?:[-_.T:]?\d+)*|(?<![A-Za-z\d])\d{5,}(?:[-_.]\d+)*|^\d{3,}$"
)


def without_labels(text: str) -> str:
    """Remove the ranks that a launcher puts into a program's output. Lines keep their numbers."""
    return _LABEL_IN_FRONT.sub("", _LABEL_ANYWHERE.sub("", text))


def command_options(command: str, flags: str) -> dict[str, str]:
    """Return the options by name, without dashes. `flags` are the letters that take no value.

    IOR's directives, as in `-O a=1,b=2`, count as options, in lower case.
    """
    words = [word.strip("'\"") for word in command.split()]
    options: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            options[name.lower()] = value if equals or following[:1] == "-" else following
        elif re.match(r"-[A-Za-z]", word):
            for place, letter in enumerate(word[1:], 2):
                if letter in flags:
                    options[letter] = "1"
                    continue
                options[letter] = word[place:].lstrip("=") or following
                if letter == "O":
                    directives = (part.partition("=") for part in options.pop("O").split(","))
                    options |= {name.lower(): value for name, _, value in directives}
                break
    return options


def lasting_folder(path: str, longest: int = 100) -> str:
    """Return a folder with `*` for what changes from job to job, such as a date or a job's number.

    A folder decides the file system, and often the layout, so results in two are unlike.
    """
    parts = [_OF_ONE_JOB.sub("*", part) for part in re.split(r"[/\\]+", path[:4096]) if part != "."]
    # Near the root, a long number after letters is a file system's, as in /scratch/snx11025.
    parts[3:] = [re.sub(r"\d{5,}", "*", part) for part in parts[3:]]
    # These would end a part of the setting, or the path that a pseudonym replaces.
    folder = re.sub(r"""[;=|\s,()<>'"`]""", "_", "/".join(parts).rstrip("/"))
    if len(folder) > longest:  # Its beginning names the file system, and its end the layout.
        folder = f"{folder[: longest // 2]}*{folder[1 - longest // 2 :]}"
    return folder or ("/" if path.startswith("/") else "")
