"""A new study's config: a preset, or a bare one for data that comes from elsewhere."""

import json
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.base.publish import publish
from burstlab.config.load import read_config, read_yaml
from burstlab.design.registry import Config
from burstlab.design.site_files import with_site
from burstlab.design.study import Study

PRESETS = ROOT / "config" / "presets"
_BARE = """\
# A study of imported files: `burstlab import` adds to it, and `burstlab analyse` reports on it.
# docs/config.md lists every key.
{synthetic}campaign: {campaign}

filesystem:
  name: {system}
{remark}
analysis:
  practical_size: 0.1 # Effects under 10 % do not count as findings.
  timezone: {timezone} # The site's, such as America/New_York, for hours and weekdays.
  conditions:
    count_overlapped: true # Other tools' times may be rough, so overlaps are only pointed out.
"""
_UNNAMED = "# {} is only the folder's name. If it is the file system's, remove this line.\n"


def unnamed_remark(system: str) -> str:
    """Return the line of a config which says that nobody chose this name."""
    return _UNNAMED.format(json.dumps(system, ensure_ascii=False))


def is_named_after_folder(study: Study) -> bool:
    """The remark holds the name, so it outlasts a move of the folder, and lapses with an edit."""
    settings = study.config.filesystem
    remark = unnamed_remark(settings.system).strip().encode()
    return not settings.path and remark in (study.folder / "config.yaml").read_bytes()


def create_bare(
    folder: Path,
    system: str = "",
    campaign: str = "main",
    timezone: str | None = None,
    synthetic: bool = False,
) -> Study:
    """Without a `system`, the file system is named after the folder."""
    name = system or folder.resolve().name
    text = _BARE.format(
        synthetic="synthetic: true\n" if synthetic else "",
        campaign=json.dumps(campaign),
        system=json.dumps(name, ensure_ascii=False),
        remark="" if system else f"  {unnamed_remark(name)}",
        timezone=timezone or "",
    )
    write_config(folder, text, saw_none=True)
    return Study.open(folder)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def create_study(folder: Path, preset: str, site: Path | None = None) -> Path:
    """Write the preset as the folder's config, with the settings in the file `site`."""
    if preset not in preset_names():
        raise UserError(f"there is no preset {preset!r}; choose from {', '.join(preset_names())}")
    path = PRESETS / f"{preset}.yaml"
    return write_config(folder, with_site(path, site) if site else path.read_text())


def write_config(folder: Path, text: str, saw_none: bool = False) -> Path:
    """Write config.yaml, never over another. If the caller `saw_none`, another command made it."""
    path = folder / "config.yaml"
    if path.exists() and not saw_none:
        raise UserError(f"{path} exists already; edit it, or name another folder")
    if any((folder / "measurements").glob("*/*/*.h5")) and not path.exists():
        fix = "restore it, from a backup or from `configs` in results/provenance.json"
        raise UserError(f"{folder} has measurements but no config.yaml; {fix}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        publish(path, text.encode(), mode=0o666)
    except FileExistsError:
        if path.read_bytes() != text.encode():
            raise UserError(
                f"another command made {folder} just now, so this one did nothing; run it again"
            ) from None
    return path


def unwritten_study(folder: Path, campaign: str | None) -> Study:
    """Return the study that a first run would create in `folder`, and create nothing."""
    preset = PRESETS / "quick.yaml"
    return Study.of(folder, read_config(preset, Config, read_yaml(preset)), campaign)
