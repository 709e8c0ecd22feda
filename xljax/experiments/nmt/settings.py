"""The keys of the supervised configs, their presets and their valid values. `docs/config.md` explains each."""

from collections.abc import Collection, Mapping

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from xljax.data.noise import NOISES
from xljax.errors import InputError
from xljax.experiments.latent import moments
from xljax.experiments.values import absolute, entries, mesh_keys, require_preset, require_valid, with_absolute_paths
from xljax.runtime.files import user_path
from xljax.training.back_translation import OBJECTIVES

_CHOICES = {
    "data.demo": ("plain", "pronouns"),
    "data.use": ("parallel", "both"),
    "mono.noise": tuple(NOISES),
    "model.style": ("modern", "classic", "lstm"),
    "context.encoder": ("single", "concat", "gate", "hierarchical"),
    "context.form": ("2-to-1", "2-to-2"),
    "bert.fusion": ("none", "embedding", "attention"),
    "train.optimizer": ("muon", "adam"),
    "train.schedule": ("linear", "inverse_sqrt", "halving", "constant"),
    "train.select": ("bleu", "loss"),
}
_MAY_BE_ZERO = {
    "context.sentences",
    "context.layers",
    "mono.temperature",
    "train.plain_steps",
    "train.warmup",
    "train.patience",
    "train.weight_decay",
    "train.clip_norm",
    "bert.cache_gb",
    "decode.length_penalty",
}
_FRACTIONS = {
    "context.dropout",
    "mono.start",
    "model.dropout",
    "model.embedding_dropout",
    "model.word_dropout",
    "train.label_smoothing",
    "train.average",
    "bert.drop_net",
}
_MOST = {"bert.drop_net": 0.5, "decode.beam": 100, "data.max_length": 1024, "context.sentences": 1024}
_MOST |= {"mono.share": 1, "mono.shapes": 6, "mono.room": 8, "mono.sentences": 1_000_000}
_MOST |= {"data.vocabulary": 1_000_000, "data.segmentations": 100}
_MOST |= {"model.width": 16_384, "model.ffn": 65_536, "model.heads": 256}
_MOST |= dict.fromkeys(("model.encoder_layers", "model.decoder_layers", "context.layers"), 200)
_MOST |= {"train.batch_tokens": 100_000_000, "train.accumulate": 4096}


def preset_config(preset: str) -> ConfigDict:
    """The default, whose unset keys are derived from the corpus and the budget, or the paper's system."""
    require_preset(preset)
    config = ConfigDict({
        "experiment": "nmt",
        "seed": 0,
        "data": {
            "dir": "",
            "demo": "plain",
            "directions": "",
            "extra": "",
            "mono": "",
            "use": placeholder(str),
            "temperature": 2.0,
            "max_length": 256,
            "vocabulary": placeholder(int),
            "segmentations": placeholder(int),
        },
        "model": {
            "style": "modern",
            "width": placeholder(int),
            "ffn": placeholder(int),
            "heads": placeholder(int),
            "encoder_layers": placeholder(int),
            "decoder_layers": placeholder(int),
            "dropout": placeholder(float),
            "embedding_dropout": 0.1,
            "word_dropout": placeholder(float),
        },
        "context": {
            "sentences": 0,
            "encoder": "single",
            "form": "2-to-1",
            "layers": placeholder(int),
            "dropout": 0.1,
        },
        "bert": {
            "fusion": "none",
            "name": "google-bert/bert-base-multilingual-cased",
            "layer": placeholder(int),
            "drop_net": 0.5,
            "cache_gb": 20.0,
        },
        "mono": {
            "objectives": "back_translate",
            "noise": "none",
            "start": 0.3,
            "share": 0.5,
            "sentences": placeholder(int),
            "room": 1.2,
            "temperature": 0.7,
            "shapes": placeholder(int),
        },
        "train": {
            "steps": placeholder(int),
            "minutes": placeholder(float),
            "init_from": "",
            "plain_steps": 0,
            "batch_tokens": placeholder(int),
            "accumulate": 1,
            "precision": placeholder(str),
            "optimizer": "muon",
            "learning_rate": placeholder(float),
            "schedule": "linear",
            "warmup": 50,
            "weight_decay": 0.1,
            "clip_norm": 0.25,
            "label_smoothing": 0.1,
            "average": 0.99,
            "eval_every": placeholder(int),
            "select": "bleu",
            "patience": 5,
        },
        "decode": {"beam": 5, "length_penalty": 1.8},
        "eval": {"contrastive": "", "latent": ""},
        "mesh": mesh_keys(),
    })  # fmt: skip
    if preset == "paper":
        config.data.update(temperature=1.0, segmentations=1)
        config.model.update(style="classic", width=512, ffn=1024, heads=4, encoder_layers=6, decoder_layers=6)
        config.model.update(dropout=0.3, embedding_dropout=0.3, word_dropout=0.0)
        config.train.update(steps=150_000, batch_tokens=4000, optimizer="adam", learning_rate=3e-4)
        config.train.update(schedule="inverse_sqrt", warmup=4000, weight_decay=0.0, clip_norm=0.0)
        config.train.update(average=0.0, select="loss", patience=0)
        config.mono.temperature = 0.0
        config.decode.length_penalty = 1.0
    return config


def objectives(config: ConfigDict) -> list[str]:
    return list(dict.fromkeys(config.mono.objectives.replace(",", " ").split()))


def checked(config: ConfigDict, choices: Mapping[str, Collection[str]] | None = None) -> ConfigDict:
    """A copy whose values are valid and whose paths are absolute. `choices` replace the usual ones."""
    if config.data.use == "mono" and not choices:
        raise InputError("this config needs parallel text; set data.use=both, or use unmt for monolingual text alone")
    sections = preset_config("default").keys()
    require_valid(config, sections, {**_CHOICES, **(choices or {})}, _MAY_BE_ZERO, _FRACTIONS, _MOST)
    if not objectives(config) or set(objectives(config)) - set(OBJECTIVES):
        raise InputError(
            f"mono.objectives takes one or both of {', '.join(OBJECTIVES)}, not {config.mono.objectives!r}"
        )
    if "denoise" in objectives(config) and config.mono.noise == "none":
        raise InputError("denoising without noise would teach the model to copy; set mono.noise=lample")
    if config.data.mono and config.data.use == "parallel":
        raise InputError("data.mono is given, but data.use is parallel; set data.use=both")
    moments(config)
    if config.bert.fusion != "none" and config.model.style == "lstm":
        raise InputError("BERT is fused only with a Transformer; set model.style=modern, or bert.fusion=none")
    if config.bert.fusion == "embedding" and config.context.sentences and config.context.encoder == "single":
        raise InputError("bert.fusion=embedding needs a source of one sentence; set context.encoder=concat")
    if config.model.style == "lstm" and config.context.layers == 0:
        raise InputError("context.layers must be above 0 where model.style is lstm")
    config = with_absolute_paths(config)
    config.data.mono = absolute(entries(config, "data.mono", "FILE:LANG"))
    config.data.use = config.data.use or ("both" if config.data.mono else "parallel")
    config.eval.contrastive = absolute(entries(config, "eval.contrastive"))
    if user_path(config.bert.name).is_dir():
        config.bert.name = str(user_path(config.bert.name))
    return config
