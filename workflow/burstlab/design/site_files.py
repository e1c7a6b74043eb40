"""A site's file, and a preset with its settings written in."""

import re
from io import StringIO
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.base.textfiles.text import read_text
from burstlab.base.units import listed
from burstlab.config.load import MOST_BYTES, place_of, read_config, read_yaml
from burstlab.design.registry import Config
from burstlab.machine.schedulers.registry import SCHEDULERS

SITES = ROOT / "config" / "sites"
_PROFILE = "profile"
_SECTIONS = ("filesystem", "clients", "scheduler", "launch")
_KEYS = (_PROFILE, *_SECTIONS, "container", "image")


def site_names() -> list[str]:
    return sorted(path.stem for path in SITES.glob("*.yaml"))


def find_site(name: str) -> Path:
    if name.lower() in site_names():
        return SITES / f"{name.lower()}.yaml"
    if (path := Path(name).expanduser()).is_file():
        return path
    choices = f"{', '.join(site_names())}, or a file of your own (docs/sites.md)"
    raise UserError(f"there is no site {name!r}; choose {choices}")


def profile_of(site: Path) -> str:
    profile = read_yaml(site).get(_PROFILE)
    if not (isinstance(profile, str) and profile in SCHEDULERS):
        choices = " or ".join(f"`{_PROFILE}: {name}`" for name in SCHEDULERS)
        raise UserError(f"{place_of(site, (_PROFILE,))}: a site's file needs {choices}")
    return profile


def _stays(section: str, key: str) -> bool:
    """The rest of a preset's `filesystem` describes a stand-in."""
    return section != "filesystem" or key == "path"


def _check(preset: Path, site: Path) -> None:
    """Check the two together, and name a mistake by its line in the site's file."""
    profile_of(site)
    merged = read_yaml(preset)
    if "experiments" not in merged:
        raise UserError(f"the preset {preset.stem} measures nothing; leave out --site")
    for key, value in read_yaml(site).items():
        if key not in _KEYS:
            keys = listed([f"`{known}`" for known in _KEYS])
            raise UserError(f"{place_of(site, (key,))}: a site has {keys}, but no `{key}`")
        if key in _SECTIONS and isinstance(value, dict | None):
            ours = {name: own for name, own in merged.get(key, {}).items() if _stays(key, name)}
            value = ours | dict(value or {})
        merged[key] = value
    del merged[_PROFILE]
    read_config(site, Config, merged)


def _by_key(text: str) -> dict[str, str]:
    """Cut a block mapping into the lines of each key."""
    lines, mapping = text.splitlines(keepends=True), YAML().load(text) or CommentedMap()
    starts = [*(mapping.lc.key(key)[0] for key in mapping), len(lines)]
    parts = ("".join(lines[start:end]).rstrip() + "\n" for start, end in pairwise(starts))
    return dict(zip(mapping, parts, strict=True))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value


def _as_blocks(text: str) -> str:
    """Return the site's settings indented as the presets are, with their comments."""
    yaml, out = YAML(), StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = MOST_BYTES, True
    document = yaml.load(text)
    for mapping in (document, *document.values()):
        if isinstance(mapping, CommentedMap):
            mapping.fa.set_block_style()
    # A key that a merge brought in would have no line of its own.
    yaml.dump(_plain(document) if "<<" in text else document, out)
    return out.getvalue()


def _header(text: str) -> str:
    return "".join(f"{line}\n" for line in takewhile(re.compile("#").match, text.splitlines()))


def _below(section: str) -> dict[str, str]:
    return _by_key(section.partition("\n")[2])


def with_site(preset_file: Path, site: Path) -> str:
    """Return the preset's text with the site's keys in place of its own."""
    _check(preset_file, site)
    preset, text = preset_file.read_text(), read_text(site, MOST_BYTES)
    ours, theirs = _by_key(preset), _by_key(_as_blocks(text))
    del theirs[_PROFILE]
    for key in theirs.keys() & ours.keys() & set(_SECTIONS):
        kept = {name: lines for name, lines in _below(ours[key]).items() if _stays(key, name)}
        theirs[key] = f"{key}:\n{''.join((kept | _below(theirs[key])).values())}"
    sections = {**ours, **theirs}
    # A section that the preset lacks goes before the long list of experiments.
    sections["experiments"] = sections.pop("experiments")
    headers = "#\n".join(filter(None, (_header(text), _header(preset))))
    spaced = (f"\n{lines}\n" if lines.count("\n") > 1 else lines for lines in sections.values())
    return re.sub(r"\n\n\n(?=\S)", "\n\n", headers + "".join(spaced)).rstrip() + "\n"
