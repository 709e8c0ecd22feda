"""The stages of a phrase-based run."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.pbsmt.supervised import Supervised
from xljax.experiments.pbsmt.unsupervised import Unsupervised
from xljax.training.stepper import Steps

_EMBEDDING_SHARE, _ROUNDS_SHARE = 0.45, 0.4  # of train.minutes; the rest is for scoring


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    return (
        _unsupervised(config, folder, saved, started)
        if config.data.use == "mono"
        else _supervised(config, folder, saved)
    )


def steps(config: ConfigDict, folder: Path, saved: SavedConfig) -> Steps:
    return Embedding(config, folder, saved).steps if config.data.use == "mono" else {}


def _supervised(config: ConfigDict, folder: Path, saved: SavedConfig) -> dict[str, Any]:
    stages = Supervised(config, folder, saved)
    if not saved.is_settled:
        stages.settle()
        saved.save(settled=True)
    return stages.train()


def _unsupervised(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    embedding = Embedding(config, folder, saved)
    stages = Unsupervised(embedding, saved)
    if not saved.is_settled:
        embedding.settle(started, _EMBEDDING_SHARE)
        stages.settle(embedding, _ROUNDS_SHARE)
        saved.save(settled=True)
    space = embedding.mapped(folder)
    _, results = stages.train(embedding, lambda: space, folder)
    return embedding.scores(space) | embedding.description(space) | results
