"""One Transformer for one or many directions, with a tag that names the target language."""

from ml_collections import ConfigDict

from xljax.experiments.nmt.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    return preset_config(preset)
