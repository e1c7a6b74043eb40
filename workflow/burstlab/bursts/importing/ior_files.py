"""Which of IOR's files belong together.

Per-rank times show neither a failure nor a stonewall, and IOR's other output has no per-rank times.
So given either, the other is looked for in the same folder, by the name on IOR's command line.
"""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from burstlab.base.batch import Batch
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.text import read_log
from burstlab.base.units import MIB, some_of
from burstlab.bursts.importing.ior_output import RankTimes, is_rank_file, parse_rank_times

_RANK_OPTION = re.compile(r"saveRankPerformanceDetailsCSV=([^\s,'\"]+)", re.IGNORECASE)
_FROM_IOR = re.compile(r'^IOR-\S+:|"Command line"', re.MULTILINE)
_NAMED_MISFIT, NAMELESS_MISFIT = 0.5, 0.2
"""How much of IOR's time may be due to ranks that started late."""


def rank_names(text: str) -> set[str]:
    return {Path(name).name for name in _RANK_OPTION.findall(text)} - {"", ".."}


def _summaries_naming(folder: Path, names: set[str]) -> dict[Path, str]:
    summaries = {}
    for path in sorted(folder.iterdir()):
        with contextlib.suppress(UserError, OSError):
            if path.is_file() and path.stat().st_size < MIB and path.suffix != ".gz":
                text = read_log(path)
                if names & rank_names(text) and _FROM_IOR.search(text):
                    summaries[path] = text
    return summaries


def _text(path: Path) -> str:
    if not (text := read_log(path)).strip():
        raise UserError(f"{path} is empty")
    return text


class Files:
    def __init__(self, paths: Sequence[Path], say: Say, batch: Batch) -> None:
        # One file may be named in several ways.
        paths = batch.files(Path(os.path.relpath(os.path.realpath(path))) for path in paths)
        texts = {path: text for path in paths if (text := batch.attempt(path, _text)) is not None}
        mentioned = set().union(*map(rank_names, texts.values()))
        unmentioned = [path for path in texts if path.name not in mentioned]
        orphans = [path for path in unmentioned if is_rank_file(texts[path])]
        for folder in {path.parent for path in orphans}:
            names = {path.name for path in orphans if path.parent == folder}
            texts |= _summaries_naming(folder, names)
        for path, text in list(texts.items()):
            for beside in map(path.with_name, rank_names(text)):
                unread = beside not in texts and beside.is_file()
                if unread and is_rank_file(times := read_log(beside)):
                    texts[beside] = times
        if added := [path.name for path in sorted(texts.keys() - {*paths})]:
            say(f"also reading {some_of(added)}, from the same runs of IOR")
        self.summaries = {path: text for path, text in texts.items() if not is_rank_file(text)}
        by_rank = [path for path in texts if path not in self.summaries]
        parsed = {f: batch.attempt(f, partial(parse_rank_times, text=texts[f])) for f in by_rank}
        self._ranks = {path: times for path, times in parsed.items() if times is not None}
        mentioned = set().union(*map(rank_names, self.summaries.values()))
        folders = {path.parent for path in self.summaries}
        self._elsewhere = [path for path in self._ranks if path.parent not in folders]
        # The summary CSV has no command line, and a file may have been renamed.
        self._nameless = [path for path in self._ranks if path.name not in mentioned]
        self._claimed: set[Path] = set()
        self._stale: set[Path] = set()
        self._say, self._batch = say, batch

    def claim(
        self, summary: Path, command: str, misfit: Callable[[list[RankTimes]], float]
    ) -> list[RankTimes]:
        """The per-rank times of one start of IOR, if there are any."""
        names = rank_names(command)
        beside = [path for path in map(summary.with_name, sorted(names)) if path in self._ranks]
        named = [path for path in self._elsewhere if path.name in names]
        beside, named, nameless = (
            [path for path in paths if path not in self._claimed]
            for paths in (beside, named, self._nameless)
        )
        for paths, limit in ((beside or named, _NAMED_MISFIT), (nameless, NAMELESS_MISFIT)):
            misfits = {path: misfit(self._ranks[path]) for path in paths}
            if misfits and misfits[best := min(misfits, key=misfits.__getitem__)] <= limit:
                self._claimed.add(best)
                return self._ranks[best]
        for path in beside:
            self._stale.add(path)
            self._say(f"{path} is from another run than one in {summary}, and is not used for it")
        return []

    def drop_ranks_of(self, summary: Path) -> None:
        """Keep the per-rank times of a refused summary from passing for a start of their own."""
        for path in map(summary.with_name, rank_names(self.summaries[summary])):
            self._stale.add(path)
            self._batch.forget(path)

    def unclaimed(self) -> dict[Path, list[RankTimes]]:
        taken = self._claimed | self._stale
        return {path: times for path, times in self._ranks.items() if path not in taken}
