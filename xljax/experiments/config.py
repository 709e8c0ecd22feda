"""Finding, overriding and saving configs."""

import copy
import difflib
import inspect
import math
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.errors import InputError
from xljax.runtime import hosts
from xljax.runtime.files import read_json, user_path, write_json

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package, and a checkout has them beside it.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_FILE = "config.json"
_FREE = "mesh."  # says where a run is trained and not what, so a resumed run may differ
# What runs that were saved without these keys were trained with.
_IMPLIED = {"context.sentences": 0, "data.mono": "", "data.use": "parallel", "embed.vectors": ""}


def split_preset(spec: str) -> tuple[str, str]:
    name, colon, preset = spec.rpartition(":")
    return (name, preset) if colon and preset.isidentifier() else (spec, "default")


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Reads `PATH.py[:PRESET]` or a shipped `NAME[:PRESET]`. Overrides go by dotted key, and may be text."""
    name, preset = split_preset(spec)
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.py"))}
    path = (
        user_path(name) if user_path(name).is_file() else shipped.get(name.removeprefix("configs/").removesuffix(".py"))
    )
    if path is None:
        raise InputError(f"there is no config {name!r}; give a file, or one of: {', '.join(shipped)}")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise InputError(f"{path} is not a config; it must define get_config(preset)")
    config = get_config(*[preset][: len(inspect.signature(get_config).parameters)])
    keys = dict(flatten(config))
    for key, value in (overrides or {}).items():
        if key not in keys:
            hints = difflib.get_close_matches(key, keys, n=1)
            raise InputError(
                f"the config has no key {key}; " + (f"did you mean {hints[0]}?" if hints else "see docs/config.md")
            )
        section, _, field = key.rpartition(".")
        owner = config[section] if section else config
        owner[field] = _parse(key, str(value), owner.get_type(field))
    return config.lock()


def _parse(key: str, text: str, kind: type) -> Any:
    if kind is str:
        return text
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{key} takes {'a whole number' if kind is int else 'a number'}, not {text!r}")
    return value


def flatten(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, ConfigDict | dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class SavedConfig:
    """A run's `config.json`: what was asked for, what that was resolved to, and what the inputs were."""

    def __init__(self, folder: Path, config: ConfigDict) -> None:
        """Fills the keys that `config` leaves unset from the saved run, if any, and refuses a conflict."""
        self._path, self._config = folder / _FILE, config
        self.as_given = copy.deepcopy(config)
        self.is_new = not self._path.exists()
        self.is_settled = False  # whether the step count is final
        self._requested, self._inputs = config.to_dict(), {}
        if self.is_new:
            return
        saved = read_json(self._path)
        requested, resolved = (_IMPLIED | dict(flatten(saved[name])) for name in ("requested", "resolved"))
        conflicts = [
            f"{key} (was {resolved[key]!r}, now {value!r})"
            for key, value in flatten(config)
            if key in resolved and not key.startswith(_FREE) and value not in (requested[key], resolved[key])
        ]
        if conflicts:
            raise InputError(f"{folder} was started with another config: {', '.join(conflicts)}; give a new --workdir")
        config.update_from_flattened_dict(
            {key: value for key, value in flatten(saved["resolved"]) if value is not None and not key.startswith(_FREE)}
        )
        self._requested, self._inputs = saved["requested"], saved["inputs"]
        self.is_settled = saved["settled"]

    def require_unchanged(self, name: str, fingerprint: str) -> None:
        if len(set(hosts.from_all(fingerprint))) > 1:
            raise InputError(f"{name} differs between the hosts; give each the same files")
        if self._inputs.setdefault(name, fingerprint) != fingerprint:
            raise InputError(
                f"{name} has changed since {self._path.parent} was started; restore it, or give a new --workdir"
            )

    def save(self, *, settled: bool = False) -> None:
        """Values that rest on a host's own clock or cores become the first host's."""
        self.is_settled |= settled
        self._config.update(hosts.from_first(self._config.to_dict()))
        configs = {"requested": self._requested, "resolved": self._config.to_dict()}
        write_json(self._path, configs | {"inputs": self._inputs, "settled": self.is_settled})
