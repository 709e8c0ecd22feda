"""Runs a config in a folder, or finds it finished."""

import importlib
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.report import REPORT, report_on
from xljax.experiments.report.runs import Run
from xljax.runtime import hosts
from xljax.runtime.files import PathLike, read_json, write_bytes, write_json
from xljax.runtime.mesh import MeshShape, requested
from xljax.runtime.progress import log
from xljax.runtime.run_folder import claim
from xljax.runtime.workspace import stored, workspace

_EXPERIMENTS = ("nmt", "unmt", "mapping", "pbsmt", "pseudo_corpus")


def checked(config: ConfigDict) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute."""
    if config.experiment not in _EXPERIMENTS:
        raise InputError(f"experiment must be one of {', '.join(_EXPERIMENTS)}, not {config.experiment!r}")
    return importlib.import_module(f"xljax.experiments.{config.experiment}.settings").checked(config)


def stages(config: ConfigDict) -> ModuleType:
    """It has `run`, and `steps` for a dry run."""
    return importlib.import_module(f"xljax.experiments.{config.experiment}.stages")


def run(config: ConfigDict, workdir: PathLike, started: float | None = None) -> dict[str, Any]:
    """Trains and evaluates, resuming what the folder holds, and returns the results.

    After `jax.distributed.initialize`, every host must call it alike. `train.minutes` counts
    from `started`, a reading of `time.monotonic()`, or else from now.
    """
    started = time.monotonic() if started is None else started
    config = checked(config)
    with requested(MeshShape(**config.mesh)), workspace(workdir, claim) as folder:
        saved = SavedConfig(folder, config)
        if (folder / "results.json").exists():
            log.info("The run in %s is already finished", stored(folder))
        else:
            write_json(folder / "results.json", hosts.from_first(stages(config).run(config, folder, saved, started)))
        if hosts.is_first() and not (folder / REPORT).exists():
            write_bytes(folder / REPORT, report_on([Run(Path(stored(folder)).name, folder)]))
        return read_json(folder / "results.json")
