"""The vectors' size and the number of epochs, from the corpus and the budget."""

import time
from collections.abc import Mapping

import numpy as np
from ml_collections import ConfigDict

from xljax.runtime.hardware import nominal_flops
from xljax.runtime.progress import log
from xljax.training.word_vectors import WordVectorTrainer

_TOKENS_TO_TRAIN_ON = 3e7  # for each language, where that makes from 5 to 25 epochs
_PRODUCTS_TO_MAP = 15  # of all the words that are mapped by all of the pivot's; scoring is among them


def dimensions(words: int) -> int:
    """With few words for each dimension, a linear map could fit any dictionary at all."""
    return int(np.clip(words // 6 // 4 * 4, 16, 300))


def settle_epochs(
    config: ConfigDict, trainers: Mapping[str, WordVectorTrainer], sizes: list[int], started: float, share: float
) -> None:
    embed, train = config.embed, config.train
    if embed.epochs is None and (train.steps is None or train.minutes is not None):
        tokens = np.mean([trainer.corpus.counts.sum() for trainer in trainers.values()])
        embed.epochs = float(np.clip(round(_TOKENS_TO_TRAIN_ON / tokens), 5, 25))
    if train.minutes is not None:
        epoch_seconds = sum(trainer.seconds_per_epoch() for trainer in trainers.values())
        budget = 60 * train.minutes * share
        *others, pivot = (min(words, config.mapping.words) for words in sizes)
        mapping_seconds = 15 * len(others) + _PRODUCTS_TO_MAP * 2 * sum(others) * pivot * embed.dim / nominal_flops()
        left = started + budget - time.monotonic() - mapping_seconds
        if left < budget / 4:
            log.warning("Preparing and mapping take most of train.minutes; embedding gets a quarter of it all the same")
        embed.epochs = min(embed.epochs, max(0.01, round(max(left, budget / 4) / epoch_seconds, 2)))
        log.info("%g minutes allow %g epochs", train.minutes, embed.epochs)
