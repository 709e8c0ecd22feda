"""The stages of a pseudo-corpus run: embed, map, learn to translate, translate, and embed and map again."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.embeddings import SharedSpace
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.pseudo_corpus.comparison import compare
from xljax.experiments.pseudo_corpus.plan import Plan
from xljax.experiments.pseudo_corpus.trial import Trial
from xljax.runtime.progress import log
from xljax.training.stepper import Steps


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    plan = Plan(config, folder, saved)
    if not saved.is_settled:
        plan.settle(started)
        saved.save(settled=True)
    trials = [Trial(plan, config.seed, folder).results()]
    for number in range(1, config.pseudo.seeds):
        log.info("Seed %d of %d", number + 1, config.pseudo.seeds)
        trials.append(Trial(plan, (config.seed + number) % 2**31, folder / "seeds" / str(number)).results())
    return plan.embedding.description(SharedSpace.load(folder)) | trials[0] | {"comparison": compare(trials)}


def steps(config: ConfigDict, folder: Path, saved: SavedConfig) -> Steps:
    return Embedding(config, folder, saved).steps
