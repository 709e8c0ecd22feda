"""The keys of `pbsmt.py`, its presets and their valid values. `docs/config.md` explains each."""

from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.errors import InputError
from xljax.experiments.mapping import settings as mapping
from xljax.experiments.values import absolute, entries, require_valid
from xljax.phrase.decoder import MAX_BEAM
from xljax.phrase.options import Weights
from xljax.phrase.search import MAX_DISTORTION

_OUR_WEIGHTS = Weights(0.13, 0.13, 0.13, 0.13, spelling=0.3, rarity=-0.3, phrase_penalty=0.0)
_CHOICES = {"phrase.method": ("pooled", "paper")}
_MAY_BE_ZERO = {"phrase.rounds", "phrase.tuning", "decode.distortion_limit"}
_MOST = {
    "phrase.candidates": 1000,
    "phrase.longest": 10,
    "phrase.rounds": 100,
    "phrase.tuning": 1000,
    "phrase.max_length": 1000,
    "phrase.beam": MAX_BEAM,
    "lm.order": 10,
    "lm.tokens": 10**9,
    "decode.beam": MAX_BEAM,
    "decode.distortion_limit": MAX_DISTORTION,
    "decode.table_limit": 1000,
}


def preset_config(preset: str) -> ConfigDict:
    """The default, whose unset keys are derived from the corpus and the budget, or the paper's system."""
    config = mapping.preset_config(preset)
    config.experiment = "pbsmt"
    config.phrase = ConfigDict({
        "method": "pooled",
        "words": 30_000,
        "candidates": 40,
        "sharpness": 45.0,
        "longest": placeholder(int),
        "max_length": 100,
        "min_count": placeholder(int),
        "rounds": 5,
        "sentences": placeholder(int),
        "beam": 5,
        "tuning": placeholder(int),
    })  # fmt: skip
    config.lm = ConfigDict({"order": 5, "min_count": placeholder(int), "tokens": 50_000_000, "files": ""})
    config.decode = ConfigDict({"beam": 50, "distortion_limit": placeholder(int), "table_limit": 20})
    config.weights = ConfigDict((Weights() if preset == "paper" else _OUR_WEIGHTS)._asdict())
    if preset == "paper":
        config.phrase.update(
            method="paper", candidates=200, longest=4, min_count=1, rounds=3, sentences=100_000, beam=200, tuning=0
        )
        config.lm.update(min_count=1, tokens=_MOST["lm.tokens"])
        config.decode.update(beam=200, distortion_limit=6)
    return config


def checked(config: ConfigDict) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute."""
    config = mapping.checked(config)
    require_valid(config, ("phrase", "lm", "decode"), _CHOICES, _MAY_BE_ZERO, (), _MOST)
    config.lm.files = absolute(entries(config, "lm.files", "FILE:LANG"))
    for name in ("language_model", "distortion"):
        if config.weights[name] < 0:
            raise InputError(f"weights.{name} must be 0 or more, not {config.weights[name]}")
    if config.experiment == "pbsmt" and config.data.use != "mono" and config.train.init_from:
        raise InputError("train.init_from starts word vectors, and a run on parallel text has none; drop it")
    return config


def decoder_settings(config: ConfigDict) -> dict[str, Any]:
    return {"weights": Weights(**config.weights), **config.decode}
