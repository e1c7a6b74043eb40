"""Where a census holds names: whoever took it, and every directory."""

import re

from burstlab.results.pseudonyms import Hide, Names

COLUMNS: dict[str, Hide] = {
    "roots": lambda names, roots: ", ".join(map(names.path, re.split(", (?=/)", roots))),
    "directory": lambda names, path: path if path == "all" else names.path(path),
    "path": Names.path,
    "user": lambda names, user: names("user", user),
}
