"""The keys of `unmt.py`, its presets and their valid values. `docs/config.md` explains each."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.errors import InputError
from xljax.experiments.mapping import settings as mapping
from xljax.experiments.nmt import settings as nmt
from xljax.experiments.pbsmt import settings as pbsmt
from xljax.experiments.values import require_valid
from xljax.serving.saved_model import WORD_MODEL

_START_SECTIONS = ("embed", "mapping", "phrase", "lm")
_START_SHARE = 0.25  # of train.minutes
_CHOICES = {
    "model.style": ("modern", "classic", "lstm", WORD_MODEL),
    "data.use": ("mono", "parallel", "both"),
    "train.select": ("round_trip",),
}


def preset_config(preset: str) -> ConfigDict:
    """The default, whose unset keys are derived from the corpus and the budget, or the paper's system."""
    config, start = nmt.preset_config(preset), pbsmt.preset_config(preset)
    config.experiment = "unmt"
    config.update({section: start[section] for section in _START_SECTIONS})
    config.phrase.pseudo_sentences = placeholder(int)
    config.data.use, config.train.select = "mono", "round_trip"
    config.eval.update(dictionary="", latent="100,1000,best")
    config.mono.update(start=0.4, share=0.7)
    if preset == "paper":
        config.embed.dim = 300
        config.data.update(vocabulary=50_000, max_length=51)
        config.model.update(style=WORD_MODEL, width=600, encoder_layers=2, decoder_layers=2, embedding_dropout=0.0)
        config.mono.update(objectives="denoise,back_translate", noise="swaps", sentences=50, room=2.0)
        config.train.update(steps=300_000, learning_rate=2e-4, schedule="constant", warmup=0, label_smoothing=0.0)
        config.decode.update(beam=12, length_penalty=0.0)
        config.eval.latent = "1000,50000,300000,best"
    return config


def checked(config: ConfigDict) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute."""
    config = nmt.checked(config, _CHOICES)
    require_valid({"phrase": {"pseudo_sentences": config.phrase.pseudo_sentences}}, ["phrase"], {}, (), (), {})
    if config.data.use != "mono":
        raise InputError("unmt reads no parallel text; to learn from both kinds, use multilingual with data.use=both")
    if config.bert.fusion != "none" or config.context.sentences or config.train.plain_steps:
        raise InputError("unmt has no BERT, context or plain stage; add those in a later run, with train.init_from")
    if config.model.style == WORD_MODEL and config.train.init_from:
        raise InputError("the paper's model rests on its own word vectors; drop train.init_from, or give embed.vectors")
    start = start_config(config)
    start = pbsmt.checked(start) if "phrase" in start else mapping.checked(start)
    config.update({section: start[section].to_dict() for section in _START_SECTIONS if section in start})
    config.eval.dictionary = start.eval.dictionary
    return config


def start_config(config: ConfigDict) -> ConfigDict:
    """Of the run that comes first: mapping for the paper's model, and else a phrase-based translator."""
    start = (mapping if config.model.style == WORD_MODEL else pbsmt).preset_config("default")
    for section in (*_START_SECTIONS, "data", "mesh"):
        for key in start.get(section, ()):
            start[section][key] = config[section][key]
    start.seed, start.eval.dictionary = config.seed, config.eval.dictionary
    start.train.update(minutes=config.train.minutes and _START_SHARE * config.train.minutes)
    start.train.precision = config.train.precision
    return start
