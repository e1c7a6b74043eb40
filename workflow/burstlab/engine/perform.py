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
from burstlab.base.space import in_words, ran_out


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


def perform(arguments: list[str]) -> int:
    """Takes the study's folder, a recipe or a step's name, and the paths. Returns the exit code."""
    folder, recipe, *words = arguments
    study, name = Path(folder).resolve(), Path(recipe).name.partition(".")[0]
    logging.basicConfig()
    logging.getLogger("burstlab").setLevel(logging.INFO)
    try:
        step, settings = recipe, {}
        if recipe.endswith(".json"):
            content = json.loads(Path(recipe).read_text())
            step, settings = content["step"], content["settings"]
        run = importlib.import_module(module_of(step)).run
        if "study" in run.__annotations__:
            settings["study"] = study
        run(**settings, **_arguments(run, words))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        with contextlib.suppress(OSError):  # The log's disk may be full.
            traceback.print_exc()
        if isinstance(error, UserError | OSError | MemoryError) or ran_out(error):
            fail(in_words(error, study))
        else:
            log = study / "work/logs" / (f"{name}.log" if recipe.endswith(".json") else "")
            fail(f"the {step} step crashed with {error!r}, which is a bug in burstlab (log: {log})")
    else:
        return 0
    return 1
