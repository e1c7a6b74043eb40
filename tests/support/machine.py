"""What the machine has. A user's may lack something; CI's must not."""

import os
import shutil
from pathlib import Path

import pytest


def lacking(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def need_program(name):
    return shutil.which(name) or lacking(f"{name} on PATH")


def system_library(name):
    return next(Path("/usr/lib").glob(f"*-linux-gnu/{name}"), None) or lacking(f"Debian's {name}")


def need_root(purpose):
    if os.geteuid() != 0:
        lacking(f"root, {purpose}")


DATA = Path(__file__).parents[1] / "data"
PUBLIC = Path(__file__).parents[3] / "shared/public"
