"""Neural translation from two monolingual corpora and nothing else, with pictures of its latent space."""

from ml_collections import ConfigDict

from xljax.experiments.unmt.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    return preset_config(preset)
