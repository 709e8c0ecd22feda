"""Phrase-based translation: from monolingual text alone or, with `data.use`, from parallel text."""

from ml_collections import ConfigDict

from xljax.experiments.pbsmt.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    return preset_config(preset)
