"""Cross-lingual word vectors, trained again on text from an unsupervised translator that they started."""

from ml_collections import ConfigDict

from xljax.experiments.pseudo_corpus.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    return preset_config(preset)
