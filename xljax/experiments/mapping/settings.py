"""The keys of `mapping.py`, its presets and their valid values. `docs/config.md` explains each."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.embeddings.alignment import ALGORITHMS, INITS, MappingSettings
from xljax.experiments.values import absolute, entries, mesh_keys, require_preset, require_valid, with_absolute_paths
from xljax.training.word_vectors import BIASES, SkipGramSettings

_CHOICES = {
    "data.use": ("mono", "parallel", "both"),
    "embed.bias": BIASES,
    "mapping.init": INITS,
    "mapping.algorithm": ALGORITHMS,
}
_MAY_BE_ZERO = {"embed.longest", "mapping.refine_steps"}
_FRACTIONS = {"embed.subsample"}
_MOST = {"embed.batch_words": 2**20, "eval.seeds": 1000}
_LANGUAGE_KEYS = ("data.mono", "embed.vectors")
_FILE_KEYS = (*_LANGUAGE_KEYS, "mapping.dictionary", "eval.dictionary", "eval.similarity", "eval.classification")


def preset_config(preset: str) -> ConfigDict:
    """The default, whose unset keys are derived from the corpus and the budget, or the paper's system."""
    require_preset(preset)
    embed, mapping = SkipGramSettings(), MappingSettings()
    config = ConfigDict({
        "experiment": "mapping",
        "seed": 0,
        "data": {"dir": "", "directions": "", "mono": "", "extra": "", "use": "mono"},
        "embed": {
            "vectors": "",
            "dim": placeholder(int),
            "epochs": placeholder(float),
            "window": embed.window,
            "negatives": embed.negatives,
            "min_count": embed.min_count,
            "shortest": embed.shortest,
            "longest": embed.longest,
            "subsample": placeholder(float),
            "learning_rate": embed.learning_rate,
            "bias": embed.bias,
            "batch_words": placeholder(int),
        },
        "mapping": {
            "algorithm": mapping.algorithm,
            "init": mapping.init,
            "dictionary": "",
            "words": mapping.words,
            "refine_steps": placeholder(int),
        },
        "train": {
            "steps": placeholder(int),
            "minutes": placeholder(float),
            "init_from": "",
            "precision": placeholder(str),
        },
        "eval": {"dictionary": "", "similarity": "", "classification": "", "seeds": 20},
        "mesh": mesh_keys(),
    })  # fmt: skip
    if preset == "paper":
        config.embed.update(dim=512, epochs=5.0, subsample=1e-4, learning_rate=0.05, bias="none")
        config.mapping.update(algorithm="paper", init="unsupervised")
    return config


def checked(config: ConfigDict) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute."""
    require_valid(config, preset_config("default").keys(), _CHOICES, _MAY_BE_ZERO, _FRACTIONS, _MOST)
    config = with_absolute_paths(config)
    for key in _FILE_KEYS:
        section, field = key.split(".")
        config[section][field] = absolute(entries(config, key, "FILE:LANG" if key in _LANGUAGE_KEYS else ""))
    # Making these checks their values, before any text is read.
    skip_gram_settings(config)
    mapping_settings(config)
    return config


def skip_gram_settings(config: ConfigDict) -> SkipGramSettings:
    given = {key: value for key, value in config.embed.items() if value is not None and key != "vectors"}
    return SkipGramSettings(**given, precision=config.train.precision, seed=config.seed)


def mapping_settings(config: ConfigDict) -> MappingSettings:
    given = {key: value for key, value in config.mapping.items() if key != "dictionary"}
    return MappingSettings(**given, precision=config.train.precision, seed=config.seed)
