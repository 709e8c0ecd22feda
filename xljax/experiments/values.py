"""Checks on a config's values, and the keys that every config spells alike."""

import copy
from collections.abc import Collection, Iterable, Mapping

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.data import tfds
from xljax.errors import InputError
from xljax.experiments.config import flatten
from xljax.runtime.files import absolute_name
from xljax.runtime.mesh import MeshShape

_CHOICES = {"train.precision": ("float32", "bfloat16")}
_MOST = {"train.minutes": 1_000_000}
_MOST_WHOLE = 2**31 - 1

Entry = tuple[str, str]  # a path and its label


def require_preset(preset: str) -> None:
    if preset not in ("default", "paper"):
        raise InputError(f"there is no preset {preset!r}; write NAME or NAME:paper")


def mesh_keys() -> dict[str, int | None]:
    return {axis: placeholder(int) for axis in MeshShape._fields}


def with_absolute_paths(config: ConfigDict) -> ConfigDict:
    """A copy in which the paths of the common keys are absolute."""
    config = copy.deepcopy(config)
    config.data.dir = config.data.dir and _absolute(config.data.dir)
    config.data.extra = absolute(extra_corpora(config))
    config.train.init_from = config.train.init_from and absolute_name(config.train.init_from)
    return config


def require_valid(
    config: ConfigDict,
    sections: Collection[str],
    choices: Mapping[str, Collection[str]],
    may_be_zero: Collection[str],
    fractions: Collection[str],
    most: Mapping[str, float],
) -> None:
    """Checks the keys of `sections`. Numbers are above 0 unless it is said otherwise."""
    choices, most = {**_CHOICES, **choices}, {**_MOST, **most}
    for key, value in flatten({section: config[section] for section in sections}):
        if key in choices and value not in (None, *choices[key]):
            raise InputError(f"{key} must be one of {', '.join(choices[key])}, not {value!r}")
        if not isinstance(value, int | float):
            continue
        if key in fractions and not 0 <= value < 1:
            raise InputError(f"{key} must be at least 0 and below 1, not {value}")
        zero_is_valid = key in ("seed", *may_be_zero, *fractions)
        if value < 0 or (value == 0 and not zero_is_valid):
            raise InputError(f"{key} must be {'0 or more' if zero_is_valid else 'above 0'}, not {value}")
        if value > (limit := most.get(key, _MOST_WHOLE if isinstance(value, int) else value)):
            raise InputError(f"{key} can be at most {limit:,}, not {value}")


def extra_corpora(config: ConfigDict) -> list[Entry]:
    """The folder and the direction of each entry in `data.extra`."""
    return entries(config, "data.extra", "FOLDER:SOURCE-TARGET")


def entries(config: ConfigDict, key: str, required_form: str = "") -> list[Entry]:
    """Reads `PATH:LABEL,PATH:LABEL`. Unless a form is required, a label may be left out."""
    found = []
    for entry in filter(None, map(str.strip, dict(flatten(config))[key].split(","))):
        path, _, label = entry.rpartition(":")
        labelled = path and label.replace("-", "").replace("_", "").isalnum()
        if required_form and not labelled:
            raise InputError(f"{key} has {entry!r}; write {required_form}, with commas between entries")
        found.append((path, label) if labelled else (entry, ""))
    return found


def absolute(listed: Iterable[Entry]) -> str:
    return ",".join(f"{_absolute(path)}:{label}".removesuffix(":") for path, label in listed)


def _absolute(name: str) -> str:
    return name if name.startswith(tfds.PREFIX) else absolute_name(name)
