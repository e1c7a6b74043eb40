"""Checks of what the user gave a command."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from burstlab.base.errors import UserError, as_user_error
from burstlab.config.model import check_timezone
from burstlab.design.study import Study

T = TypeVar("T")


def parsed_option(name: str, text: str, parse: Callable[[str], T]) -> T:
    with as_user_error(f"--{name}"):
        return parse(text)


def checked_timezone(timezone: str | None) -> str | None:
    with as_user_error():
        return timezone and check_timezone(timezone)


def existing_real_study(folder: Path) -> Study | None:
    """Return the study to add measurements to, or None if there is none yet."""
    study = Study.find(folder)
    if study and study.config.synthetic:
        raise UserError(f"{folder} is a synthetic study, and takes no measurements; name another")
    return study


def check_output(file: Path, studies: Sequence[Study], example: str) -> None:
    """Refuse an output that is a folder or a kept file. `example` is a fitting name for it."""
    kept = [study.folder / name for study in studies for name in ("measurements", "config.yaml")]
    if any(file.resolve().is_relative_to(path.resolve()) for path in kept):
        raise UserError(f"{file} is part of what the study keeps; write to another place")
    if file.is_dir():
        raise UserError(f"{file} is a folder; name a file, such as {file / example}")
