"""Runs a config with every combination of some keys' values, over seeds, and compares each with a baseline."""

import itertools
import math
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from xljax.errors import InputError
from xljax.evaluation.scores import bleu_p_values
from xljax.evaluation.significance import t_test
from xljax.experiments.config import load_config
from xljax.experiments.figures import figures
from xljax.experiments.run import checked, run
from xljax.experiments.testing import scored_lines
from xljax.runtime.files import PathLike, write_json
from xljax.runtime.progress import log
from xljax.runtime.run_folder import is_run
from xljax.runtime.workspace import stored, workspace

_LONGEST_NAME = 200
_MOST_RUNS = 10_000


def run_grid(
    spec: str,
    workdir: PathLike,
    vary: Mapping[str, Sequence[Any]],
    *,
    shared: Mapping[str, Any] | None = None,
    baseline: Mapping[str, Any] | None = None,
    seeds: int = 1,
) -> dict[str, Any]:
    """Each run has its own folder, so a grid resumes, and can be given more values or seeds later.

    `baseline` adds a system with those keys set and none varied. Without it, the first combination is the baseline.
    """
    shared, baseline = dict(shared or {}), baseline or None
    if seeds < 1:
        raise InputError(f"a grid needs at least one seed, not {seeds}")
    if (runs := seeds * math.prod(map(len, vary.values()))) > _MOST_RUNS:
        raise InputError(f"a grid can have at most {_MOST_RUNS:,} runs, not {runs:,}; give fewer values or seeds")
    if "seed" in {*vary, *(baseline or ())}:
        raise InputError("a grid sets the seed itself; give the number of them with --seeds")
    combinations = itertools.product(*map(dict.fromkeys, vary.values()))
    systems = [dict(baseline)] if baseline else []
    systems += [keys for values in combinations if (keys := dict(zip(vary, values, strict=True))) != baseline]
    first = load_config(spec, shared).seed
    # All are checked before any is run.
    plans = [
        {
            Path(_name(keys), f"seed-{seed}"): checked(load_config(spec, shared | keys | {"seed": seed}))
            for seed in range(first, first + seeds)
        }
        for keys in systems
    ]
    with workspace(workdir) as folder:
        if is_run(folder):
            raise InputError(f"{folder} is a single run; give the grid another --workdir")
        results: list[dict[Path, Any]] = [{} for _ in plans]
        # A seed at a time, so that a grid which is stopped early is whole for fewer seeds.
        for round_ in zip(*(plan.items() for plan in plans), strict=True):
            for found, (place, config) in zip(results, round_, strict=True):
                log.info("Run %d of %d: %s", sum(map(len, results)) + 1, len(plans) * seeds, stored(folder / place))
                found[folder / place] = run(config, folder / place)
        summary = {
            "vary": {key: list(dict.fromkeys(values)) for key, values in vary.items()},
            "seeds": seeds,
            "systems": [
                {"keys": keys, "folder": _name(keys), "figures": _compared(found, results[0])}
                for keys, found in zip(systems, results, strict=True)
            ],
        }
        write_json(folder / "grid.json", summary)
    return summary


def _name(keys: Mapping[str, Any]) -> str:
    name = ",".join(f"{key}={quote(str(value), safe='')}" for key, value in sorted(keys.items())) or "default"
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-{zlib.crc32(name.encode()):08x}"


def _compared(runs: dict[Path, Any], baseline: dict[Path, Any]) -> dict[str, dict[str, Any]]:
    """Each figure's mean over seeds, and its p-value against the baseline's where there can be one."""
    ours, theirs, compared = _by_figure(runs), _by_figure(baseline), {}
    for name, values in ours.items():
        p_value = None
        if runs is not baseline and name in theirs:
            split, direction, *_ = name.split(" ")
            is_bleu = name == f"{split} {direction} bleu"
            p_value = _bootstrap(baseline, runs, split, direction) if is_bleu else t_test(values, theirs[name])
        compared[name] = {"mean": float(np.mean(values)), "values": values, "p_value": p_value}
    return compared


def _by_figure(runs: dict[Path, Any]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for results in runs.values():
        for name, values in figures(results):
            found.setdefault(name, []).extend(values)
    return found


def _bootstrap(baseline: dict[Path, Any], runs: dict[Path, Any], split: str, direction: str) -> float | None:
    def lines(places: dict[Path, Any], suffix: str = "") -> list[list[str]]:
        return [scored_lines(place / "hypotheses", split, direction, suffix) for place in places]

    references, *others = lines(baseline | runs, ".reference")
    if not references or any(other != references for other in others):
        return None
    language = next(iter(runs.values()))[split][direction]["language"]
    return bleu_p_values([lines(baseline), lines(runs)], references, language)[0]
