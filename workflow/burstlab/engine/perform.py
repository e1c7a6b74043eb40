"""Doing a step from its recipe, and saying why it failed."""

import contextlib
import importlib
import json
import logging
import traceback
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.messages import fail
from burstlab.base.space import in_words, ran_out


def perform(arguments: list[str]) -> int:
    name, recipe = arguments[0], Path(arguments[1])
    logging.basicConfig()
    logging.getLogger("burstlab").setLevel(logging.INFO)
    try:
        settings = json.loads(recipe.read_text())["settings"]
        importlib.import_module(f"burstlab.steps.{name}").run(**settings)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        with contextlib.suppress(OSError):  # The log's disk may be full.
            traceback.print_exc()
        if isinstance(error, UserError | OSError) or ran_out(error):
            fail(in_words(error, Path.cwd()))
        else:
            log = Path("work/logs", f"{recipe.stem}.log").absolute()
            fail(f"the {name} step crashed with {error!r}, which is a bug in burstlab (log: {log})")
    else:
        return 0
    return 1
