"""Run folders, as a report reads them."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xljax.errors import InputError
from xljax.experiments.config import flatten
from xljax.runtime.files import PathLike, read_json
from xljax.runtime.remote import input_path
from xljax.runtime.run_folder import check_format, is_run

_FOLDERS = re.compile(r"(?:^|(?<=[, ]))(?:[a-z0-9]+:/|[A-Za-z]:)?[/\\](?:[^,]|,(?![/\\]|\w+:))*[/\\]")


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    name: str
    folder: Path

    @functools.cached_property
    def results(self) -> dict[str, Any]:
        """Empty until it has finished."""
        return self._json("results.json")

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return dict(flatten(self._json("config.json").get("resolved", {})))

    @property
    def summary(self) -> str:
        if not self.results:
            return "This run has not finished."
        data, training = self.results["data"], self.results.get("training", {})
        facts = [str(self.results.get("supervision", "supervised"))]
        if "train" in data and "supervision" not in self.results:
            facts.append(f"{sum(counts.get('pairs', 0) for counts in data['train'].values()):,} training pairs")
        if "weights" in training:
            facts += [f"{training['weights']:,} weights", f"{training['steps']:,} steps"]
        return " · ".join(facts + ["the synthetic demo corpus, whose words are invented"] * data["synthetic"])

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return read_json(self.folder / name) if (self.folder / name).exists() else {}
        except ValueError as error:
            raise InputError(f"{self.folder / name} is damaged ({error}); copy the whole folder again") from None


def without_folders(text: str) -> str:
    """A report is for sharing, so a path keeps only its last name."""
    return _FOLDERS.sub("…/", text)


def find_runs(folders: Sequence[PathLike]) -> list[Run]:
    """Each is named by as little of its path as tells it from the others."""
    paths: list[Path] = []
    for folder in (input_path(name, deep=True) for name in folders):
        paths += sorted(filter(is_run, folder.glob("*/seed-*"))) or [folder]
    paths = list(dict.fromkeys(paths))
    for path in paths:
        check_format(path)

    def name(path: Path) -> str:
        least = 2 if path.name.startswith("seed-") else 1
        tails = (path.parts[-depth:] for depth in range(least, len(path.parts)))
        unique = (tail for tail in tails if sum(other.parts[-len(tail) :] == tail for other in paths) == 1)
        return "/".join(next(unique, path.parts))

    return [Run(name(path), path) for path in paths]
