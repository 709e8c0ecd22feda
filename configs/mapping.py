"""Word vectors for each language from its own text, mapped into one space without parallel data."""

from ml_collections import ConfigDict

from xljax.experiments.mapping.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    return preset_config(preset)
