"""The stages of a supervised run: check the inputs, prepare them, train, and test."""

import copy
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.experiments import latent
from xljax.experiments.config import SavedConfig
from xljax.experiments.nmt.back_translation import BackTranslation
from xljax.experiments.nmt.discourse import ContrastiveSets, contrasted, contrastive_sets, draw_attention
from xljax.experiments.nmt.fitting import fit, task_and_batches
from xljax.experiments.nmt.mono_text import with_mono
from xljax.experiments.nmt.preparation import Prepared
from xljax.experiments.nmt.warm_start import load_parent
from xljax.experiments.run import run as run_config
from xljax.experiments.sources import Sources, gather
from xljax.experiments.testing import tested
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.serving.saved_model import SavedModel
from xljax.training.stepper import Steps

_EMBEDDING_FUSION_LAYER = 8  # BERT's upper layers are tied to its own task, and leaving them out saves a third


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    sources, bert, parent = _inputs(config, saved)
    sets = contrastive_sets(config, sources)
    baseline = {}
    if config.train.plain_steps and parent is None:
        baseline = {"baseline": _train_plain(saved.as_given, folder / "plain")}
        parent = load_parent(config, folder / "plain")
    return train_and_test(Prepared(config, folder, saved, sources, bert, parent), started, sets) | baseline


def steps(config: ConfigDict, folder: Path, saved: SavedConfig) -> Steps:
    return steps_of(Prepared(config, folder, saved, *_inputs(config, saved)))


def steps_of(run: Prepared) -> Steps:
    return {"translation": task_and_batches(run, BackTranslation(run) if run.sources.mono else None)}


def train_and_test(run: Prepared, started: float, sets: ContrastiveSets | None = None) -> dict[str, Any]:
    config, sources, folder = run.config, run.sources, run.folder
    params, training = fit(run, started)
    data: dict[str, Any] = {"synthetic": not (config.data.dir or (config.data.mono and config.data.use == "mono"))}
    data |= {"train": run.data.counts, "held_out_as_dev": sources.held_out}
    translator = run.translator(params)
    scores = tested(translator, sources.scored, sources.seen_in_training, folder / "hypotheses")
    draw_attention(translator, sources.scored, scores["samples"], folder / "attention")
    if latent.BEST in latent.moments(config):
        latent.record(translator, sources.dev or sources.test, folder, latent.BEST)
    return (
        scores
        | contrasted(translator, sets or {})
        | latent.recorded(config, folder)
        | {"data": data | ({"mono": run.data.mono_counts} if sources.mono else {}), "training": training}
    )


def _inputs(config: ConfigDict, saved: SavedConfig) -> tuple[Sources, FrozenBert | None, SavedModel | None]:
    sources = with_mono(config, gather(config))
    saved.require_unchanged("the corpus", sources.fingerprint)
    if config.context.sentences:
        saved.require_unchanged("the corpus's division into documents", sources.boundaries)
    parent = load_parent(config, config.train.init_from) if config.train.init_from else None
    return sources, None if config.bert.fusion == "none" else _load_bert(config, saved, parent), parent


def _load_bert(config: ConfigDict, saved: SavedConfig, parent: SavedModel | None) -> FrozenBert:
    settings = config.bert
    bert = FrozenBert(
        settings.name, settings.layer or (_EMBEDDING_FUSION_LAYER if settings.fusion == "embedding" else None)
    )
    settings.layer = settings.layer or bert.model.layers
    saved.require_unchanged(f"the BERT {settings.name}", bert.fingerprint)
    if parent is not None and parent.card.bert is not None:
        parent.card.bert.require(bert.fingerprint, settings.name)
    return bert


def _train_plain(config: ConfigDict, folder: Path) -> dict[str, Any]:
    """The same run without BERT or context, on half of any time budget. Returns its scores."""
    plain = copy.deepcopy(config)
    plain.bert.fusion, plain.context.sentences = "none", 0
    plain.train.update(
        steps=config.train.plain_steps, plain_steps=0, minutes=config.train.minutes and config.train.minutes / 2
    )
    return {
        split: scores for split, scores in run_config(plain, folder).items() if split in ("test", "dev", "contrastive")
    }
