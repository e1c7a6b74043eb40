"""Doubles of Shifter and podman-hpc. They refuse what the real command line lacks, and run the
command on this machine with the variables that the real one would pass on. Nothing is isolated.

They follow the usage text in NERSC/shifter's shifter.c, and NERSC/podman-hpc's podman_hpc.py.
"""

import argparse
import csv
import fnmatch
import os
import sys
from pathlib import Path

IMAGE, IMAGE_ID = "registry.example/probe:1", "5e" * 32


def install(folder):
    folder.mkdir()
    for name in ("shifter", "shifterimg", "podman-hpc"):
        (folder / name).write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -S "{__file__}" {name} "$@"\n'
        )
        (folder / name).chmod(0o755)
    return folder


def _run(image, command, environment):
    if image != IMAGE:
        sys.exit("FAILED to lookup image")
    if command[0] == "python":
        assert Path(environment["PYTHONPATH"], "burstlab/probe").is_dir()
        command[0] = sys.executable
    os.execve(command[0], command, environment)


def shifter(words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for option in ("--image", "--workdir", "--module"):
        parser.add_argument(option)
    for option in ("--env", "--volume"):
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("command", nargs="+")
    given = parser.parse_args(words)
    assert all(":" in volume for volume in given.volume)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
    environment |= dict(variable.split("=", 1) for variable in given.env)
    _run(given.image, given.command, environment | {"SHIFTER_IMAGEREQUEST": given.image})


def shifterimg(words):
    print(IMAGE_ID) if words == ["lookup", IMAGE] else sys.exit(1)


def podman_hpc(words):
    if words == ["--version"]:
        return print("podman version 4.9.5")
    if words[:2] == ["image", "inspect"]:
        return print(IMAGE_ID) if words[-1] == IMAGE else sys.exit(125)
    assert words[0] == "run"
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for option in ("--rm", "--mpi"):
        parser.add_argument(option, action="store_true")
    for option in ("--uts", "--network", "--ipc", "--pid"):
        parser.add_argument(option, choices=["host"])
    for option in ("-e", "--mount", "--volume"):
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args(words[1:])
    assert given.rm and given.uts and (given.mpi or given.network)
    environment = dict(variable.split("=", 1) for variable in given.e if "=" in variable)
    for pattern in (variable for variable in given.e if "=" not in variable):
        environment |= {name: os.environ[name] for name in fnmatch.filter(os.environ, pattern)}
    for fields in csv.reader(given.mount):
        mount = dict(field.partition("=")[::2] for field in fields)
        if mount["destination"] == environment["PYTHONPATH"] + "/burstlab":
            environment["PYTHONPATH"] = str(Path(mount["source"]).parent)
    return _run(given.image, given.command, environment)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](sys.argv[2:])
