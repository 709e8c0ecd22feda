"""The stages of a mapping run: cut the text into words, embed each language, map, and evaluate."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.embedding import Embedding
from xljax.training.stepper import Steps


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    embedding = Embedding(config, folder, saved)
    if not saved.is_settled:
        embedding.settle(started)
        saved.save(settled=True)
    space = embedding.mapped(folder)
    return embedding.scores(space) | embedding.description(space)


def steps(config: ConfigDict, folder: Path, saved: SavedConfig) -> Steps:
    return Embedding(config, folder, saved).steps
