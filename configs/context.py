"""Translates each sentence of a document with the sentences before it in view."""

from ml_collections import ConfigDict

from xljax.experiments.nmt.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    config = preset_config(preset)
    config.data.demo = "pronouns"
    config.context.sentences = 1
    if preset == "paper":
        # The single encoder, 2-to-1. `context.encoder` and `context.form` give the other systems.
        config.data.vocabulary = 32_000
        config.model.update(style="lstm", width=500, encoder_layers=2, decoder_layers=2, embedding_dropout=0.0)
        config.context.dropout = 0.0
        config.train.update(steps=None, batch_tokens=2048, learning_rate=1e-3, schedule="halving", patience=5)
        config.train.update(warmup=0, clip_norm=5.0, label_smoothing=0.0)
        config.decode.beam = 6
    return config
