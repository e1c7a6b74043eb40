"""Which custom experiments a study has, and the config model that has a section for each."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, create_model

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import read_text
from burstlab.config.fields import Count, Section, listed
from burstlab.config.load import place_of, read_config, read_yaml
from burstlab.design.custom import kept
from burstlab.design.custom.source import Source
from burstlab.design.registry import EXPERIMENTS, Config, Experiments, spelt_alike

KEY = "custom_experiments"
_NAME = re.compile(r"[A-Za-z]\w{0,39}", re.ASCII)


class Written(Section):
    """A custom experiment's section as it is written. Only the file knows its other keys."""

    model_config = ConfigDict(extra="allow")

    runs: Count | None = None

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"runs"})


@cache
def config_model(names: frozenset[str]) -> type[Config]:
    """Return the config's model with a section under `experiments` for each of `names`."""
    if not names:
        return Config
    fields: dict[str, Any] = dict.fromkeys(sorted(names), (Written | None, None))
    sections = create_model("Experiments", __base__=Experiments, **fields)
    experiments: Any = Annotated[sections, BeforeValidator(spelt_alike)]
    return create_model("Config", __base__=Config, experiments=(experiments, sections()))


def sections(config: Config) -> dict[str, Written]:
    return {name: section for name, section in config.experiments if isinstance(section, Written)}


def files(study: Path, config: Config) -> dict[str, Path]:
    return {Path(file).stem: study / Path(file).expanduser() for file in config.custom_experiments}


def _unlisted_file(study: Path, name: str) -> Path | None:
    patterns = (f"{'*/' * depth}{name}.py" for depth in range(3))
    return next((path for pattern in patterns for path in sorted(study.glob(pattern))), None)


def _is_switched_off(study: Path, name: str) -> bool:
    """Tell such an experiment from a misspelt key: by its record, its file or a comment on it."""
    comment = re.search(rf"#.*\b{name}\.py\b", read_text(study / "config.yaml"))
    return bool((study / kept.FOLDER / name).is_dir() or comment or _unlisted_file(study, name))


def _unfit(file: Path, taken: Mapping[str, str]) -> str:
    """Return why the file cannot name an experiment; empty if it can."""
    if file.suffix != ".py" or not _NAME.fullmatch(file.stem):
        return "should be named like my_design.py, with up to 40 letters, digits and underscores"
    if file.stem in taken:
        return f"has the name of {taken[file.stem]}"
    if hasattr(Section, file.stem) or file.stem.startswith("model_"):
        return "has a name that is reserved"
    return ""


def read_study_config(study: Path, without: tuple[str, ...] = ()) -> Config:
    """Read config.yaml, with a section for each custom experiment, switched on or off."""
    path = study / "config.yaml"
    document = read_yaml(path, without)
    applications, chosen = (
        [str(name) for name in section] if isinstance(section, Mapping) else []
        for section in (document.get("applications"), document.get("experiments"))
    )
    taken = dict.fromkeys(applications, "one of the study's applications")
    taken |= dict.fromkeys(EXPERIMENTS, "one of burstlab's experiments")
    names: dict[str, str] = {}
    for file in entries if isinstance(entries := listed(document.get(KEY)), list) else []:
        if problem := _unfit(Path(str(file)), taken | names):
            raise UserError(f"{place_of(path, (KEY,))}: {file} {problem}; rename it")
        names[Path(file).stem] = "another file in the list"
    free = [name for name in chosen if not _unfit(Path(f"{name}.py"), taken | names)]
    off = [name for name in free if _NAME.fullmatch(name) and _is_switched_off(study, name)]
    return read_config(path, config_model(frozenset([*names, *off])), document)


def read_sources(study: Path, config: Config) -> dict[str, Source]:
    """Read the file of each custom experiment in the config, or say how to provide it."""
    path, listed_files = study / "config.yaml", files(study, config)
    for name in sections(config):
        if name not in listed_files:
            file = _unlisted_file(study, name)
            raise UserError(
                f"{place_of(path, ('experiments', name))}: the custom experiment {name} is "
                f"switched off. Its file is a program, so read it first. To switch it on, add "
                f"`{KEY}: [{file.relative_to(study) if file else f'{name}.py'}]` to the config"
                + ("" if file else kept.copy_hint(study, name))
            )
    for name, file in listed_files.items():
        if not file.is_file():
            problem = f"there is no file {file}; correct the path{kept.copy_hint(study, name)}"
            raise UserError(f"{place_of(path, (KEY,))}: {problem}")
    return {name: Source.read(listed_files[name]) for name in sections(config)}
