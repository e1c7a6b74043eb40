"""Recipes: for each step a file that exists only while its settings, code and rule are current."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.plugins import topics
from burstlab.engine.fingerprint import Fingerprints
from burstlab.engine.perform import module_of
from burstlab.results.catalog import declared_tables

FOLDER = "work/recipes"
_DATA = "data"
"""The one recipe without a step. It tells batch jobs what data the driver saw."""


@dataclass(frozen=True)
class Recipe:
    step: str
    settings: Mapping[str, object]
    modules: tuple[str, ...] = ()
    """Those that the step loads by name, so that its imports do not show them."""
    templates: str = ""


@dataclass
class RecipeInput:
    """An input function, since a recipe's name is known only once its whole rule is."""

    recipes: Mapping[str, Recipe]
    """By the value of the rule's wildcard, or by the empty text if it has none."""
    paths: Mapping[str, str]

    def __call__(self, wildcards: Iterable[str]) -> str:
        return self.paths[repr(self.recipes["".join(wildcards)])]


def _hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def _hash_of_rule(rule: Any) -> str:
    """Hash what an edit of a rule can change, the same wherever the study is."""
    inputs, outputs = (
        [Path(path).name for path in paths if not callable(path) and not path.is_ancient]
        for paths in (rule.input, rule.output)
    )
    tables = [declared_tables().get(Path(name).stem) for name in outputs if name.endswith(".csv")]
    return _hash([rule.shellcmd, inputs, outputs, [table.columns for table in tables if table]])


def data_seen_by_driver(study: Path) -> set[str]:
    paths = (study / FOLDER).glob(f"{_DATA}.*.json")
    return {kind for path in paths for kind in json.loads(path.read_bytes())}


class Recipes:
    def __init__(self, study: Path, data: set[str], is_driver: bool) -> None:
        self._study, self._data, self._is_driver = study, data, is_driver
        self._paths: dict[str, str] = {}
        self.missing: dict[str, object] = {}
        """The content of each recipe that is not on disk, by its path from the study."""

    def add(self, step: str, **settings: object) -> RecipeInput:
        """Return the `recipe` input of a rule that runs `step`, such as `limits.stragglers`."""
        return self.add_each({"": Recipe(step, settings)})

    def add_each(self, recipes: Mapping[str, Recipe]) -> RecipeInput:
        """The same for a rule with a wildcard, from the recipe for each of its values."""
        return RecipeInput(recipes, self._paths)

    def finish(self, rules: Iterable[Any]) -> None:
        """Name the recipes of these rules, and find which are missing. Writes nothing."""
        fingerprints = Fingerprints(topic.package for topic in topics())
        for rule in rules:
            given = rule.input.get("recipe")
            given = getattr(given, "callable", None) or given
            for value, recipe in given.recipes.items() if isinstance(given, RecipeInput) else ():
                name = Path(rule.log[0]).stem.format(**dict.fromkeys(rule.wildcard_names, value))
                code = fingerprints.of([module_of(recipe.step), *recipe.modules])
                content = {**vars(recipe), "code": code, "rule": _hash_of_rule(rule)}
                if repr(recipe) not in self._paths:  # `use rule ... with` reads a rule again.
                    self._paths[repr(recipe)] = self._path(name, content)
        self._paths[_DATA] = self._path(_DATA, sorted(self._data))
        fingerprints.save()

    def _path(self, name: str, content: object) -> str:
        path = f"{FOLDER}/{name}.{_hash(content)}.json"
        if not self._is_driver:  # The config may have been edited while this job queued.
            drivers = (self._study / FOLDER).glob(f"{name}.*.json")
            return f"{FOLDER}/{next(drivers, Path(path)).name}"
        if not (self._study / path).exists():
            self.missing[path] = content
        return path

    def as_json(self) -> str:
        """Return what the `recipes` step reads."""
        current = [Path(path).name for path in self._paths.values()]
        return json.dumps({"current": current, "contents": list(self.missing.values())})
