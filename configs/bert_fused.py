"""The multilingual Transformer, fused with a frozen multilingual BERT."""

from ml_collections import ConfigDict

from xljax.experiments.nmt.settings import preset_config


def get_config(preset: str = "default") -> ConfigDict:
    config = preset_config(preset)
    if preset == "paper":
        # Zhu et al. 2020: train without BERT first, then let every layer attend to it, with drop-net.
        config.train.plain_steps = config.train.steps
        config.bert.fusion = "attention"
        # The paper's best ja-vi system adds TED's ja-en to ALT, which is `data.dir`. For vi-ja it adds TED's en-vi.
        config.data.update(directions="ja-vi", extra="tfds:ted_multi_translate:ja-en")
    else:
        # BERT's middle layer joins the source embeddings, which adds one product to a step.
        config.bert.fusion = "embedding"
    return config
