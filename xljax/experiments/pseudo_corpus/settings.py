"""The keys of `pseudo_corpus.py`, its presets and their valid values. `docs/config.md` explains each."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.errors import InputError
from xljax.experiments.pbsmt import settings as pbsmt
from xljax.experiments.values import require_valid

_EXTRAS = ("bivec", "reuse")


def preset_config(preset: str) -> ConfigDict:
    """The default, whose unset keys are derived from the corpus and the budget, or the paper's system."""
    config = pbsmt.preset_config(preset)
    config.experiment = "pseudo_corpus"
    config.pseudo = ConfigDict({
        "augment": "",
        "sentences": placeholder(int),
        "epochs": 0.6,
        "pull": 0.15,
        "extras": "",
        "control": "",
        "seeds": 1,
    })  # fmt: skip
    if preset == "paper":
        config.pseudo.update(epochs=1.0, pull=0.0)
    return config


def checked(config: ConfigDict) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute."""
    config = pbsmt.checked(config)
    require_valid(config, ["pseudo"], {}, (), {"pseudo.pull"}, {"pseudo.seeds": 100, "pseudo.epochs": 1000})
    if config.embed.vectors:
        raise InputError(
            "this config trains its word vectors further, which a .vec file doesn't allow; use train.init_from"
        )
    if unknown := set(listed(config.pseudo.extras)) - set(_EXTRAS):
        raise InputError(f"pseudo.extras has {min(unknown)!r}; it takes any of {', '.join(_EXTRAS)}")
    return config


def listed(text: str) -> list[str]:
    return list(dict.fromkeys(text.lower().replace(",", " ").split()))
