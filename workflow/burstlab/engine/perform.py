"""Calling a step with what its rule hands it, and saying why it failed."""

import contextlib
import importlib
import json
import logging
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from burstlab.base.errors import UserError
from burstlab.base.messages import fail
from burstlab.base.project import PACKAGE
from burstlab.base.space import error_message, is_disk_full


def module_of(step: str) -> str:
    """The module with the step's `run`. A topic's steps go without `topics.` before their names."""
    in_topic = (PACKAGE / "topics" / step.partition(".")[0]).is_dir()
    return f"burstlab.topics.{step}" if in_topic else f"burstlab.{step}"


def _arguments(run: Callable[..., None], words: Sequence[str]) -> dict[str, Any]:
    """`--name VALUE...` as keywords, of the types that `run` is annotated with."""
    given: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            values = given[word[2:].replace("-", "_")] = []
        elif word:
            values.append(word)
    types = get_type_hints(run)
    return {
        name: list(map(get_args(types[name])[0], values))
        if get_origin(types[name]) is list
        else types[name](*values)
        for name, values in given.items()
    }


def call(arguments: Sequence[str]) -> None:
    """Run a step, given the study's folder, its recipe or else its name, and its paths."""
    study, step, *words = arguments
    settings = {}
    if step.endswith(".json"):
        recipe = json.loads(Path(step).read_text())
        step, settings = recipe["step"], recipe["settings"]
    run = importlib.import_module(module_of(step)).run
    if "study" in run.__annotations__:
        settings["study"] = Path(study).resolve()
    run(**settings, **_arguments(run, words))


def perform(arguments: list[str]) -> int:
    """Call a step, tell the user if it fails, and return the exit code."""
    study, step = Path(arguments[0]).resolve(), arguments[1]
    logging.basicConfig()
    logging.getLogger("burstlab").setLevel(logging.INFO)
    try:
        call(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        with contextlib.suppress(OSError):  # The log's disk may be full.
            traceback.print_exc()
        if isinstance(error, UserError | OSError | MemoryError) or is_disk_full(error):
            fail(error_message(error, study))
        else:
            name = Path(step).name.partition(".")[0] if step.endswith(".json") else ""
            log = study / "work" / "logs" / (name and f"{name}.log")
            fail(f"the {name or step} step crashed with {error!r}, a bug in burstlab (log: {log})")
    else:
        return 0
    return 1
