"""Trains one language's word vectors on the one loop."""

import dataclasses
import functools
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from xljax.data.ragged import padded
from xljax.data.sampler import round_up
from xljax.data.word_corpus import WordCorpus
from xljax.embeddings.skipgram import SkipGram, Tables
from xljax.embeddings.subwords import SubwordLayout
from xljax.embeddings.trained import TrainedVectors
from xljax.embeddings.vector_files import MAX_DIM, most_words
from xljax.embeddings.windows import WindowBatches
from xljax.errors import InputError
from xljax.runtime.hardware import device_count, fastest_precision
from xljax.runtime.progress import log
from xljax.runtime.sharding import to_host
from xljax.training.loop import Loop
from xljax.training.stepper import Stepper

BIASES = ("frequency", "none")
_RANGES = {
    "dim": (1, MAX_DIM),
    "epochs": (1e-6, 1e6),
    "window": (1, 25),
    "negatives": (1, 1000),
    "min_count": (1, 2**31 - 1),
    "shortest": (1, 20),
    "longest": (0, 20),
    "seed": (0, 2**31 - 1),
}
_TIMED_STEPS = 8


@dataclasses.dataclass(frozen=True)
class SkipGramSettings:
    """`docs/config.md` explains each, as `embed.NAME`."""

    dim: int = 300
    epochs: float = 5
    window: int = 5
    negatives: int = 5
    min_count: int = 5
    shortest: int = 3
    longest: int = 6
    subsample: float | None = None
    learning_rate: float = 0.06
    bias: str = "frequency"
    batch_words: int | None = None
    precision: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from {least:g} to {most:,.0f}, not {getattr(self, name)}")
        if 0 < self.longest < self.shortest:
            raise InputError(f"longest is {self.longest} but shortest is {self.shortest}; for no subwords, make it 0")
        if self.bias not in BIASES:
            raise InputError(f"bias must be one of {', '.join(BIASES)}, not {self.bias!r}")


def trained_words(corpus: WordCorpus, min_count: int, name: str) -> list[str]:
    words = corpus.words[: np.count_nonzero(corpus.counts >= min_count)]
    if len(words) < 2:
        raise InputError(
            f"{name} has under 2 words that occur {min_count} times or more; give more text, or a lower minimum count"
        )
    return words


class WordVectorTrainer:
    def __init__(
        self, corpus: WordCorpus, settings: SkipGramSettings, name: str, centres: np.ndarray | None = None
    ) -> None:
        """`name` stands for the text in messages. `centres` is that of `WindowBatches`."""
        self.corpus, self._settings, self._name, self._centres = corpus, settings, name, centres
        self.words = trained_words(corpus, settings.min_count, name)
        if len(self.words) > (most := most_words(settings.dim)):
            raise InputError(
                f"{name} has over {most:,} words, the limit at {settings.dim:,} dimensions; raise the minimum count"
            )

    def steps(self, epochs: float) -> int:
        return max(1, round(epochs * self.batches.steps_per_epoch))

    def seconds_per_epoch(self) -> float:
        """From a few steps that are thrown away, since every step's rate depends on how many there are."""
        state = jax.block_until_ready(self._stepper(self._stepper.init(), 0)[0])
        began = time.monotonic()
        for step in range(_TIMED_STEPS):
            state, _ = self._stepper(state, step)
        jax.block_until_ready(state)
        return (time.monotonic() - began) / _TIMED_STEPS * self.batches.steps_per_epoch

    def train(self, folder: Path, steps: int | None = None, parent: TrainedVectors | None = None) -> TrainedVectors:
        """Logs and checkpoints go in `folder`, and it resumes from there."""
        steps = steps or self.steps(self._settings.epochs)
        log.info("%s: %s tokens, %s words", self._name, f"{self.corpus.counts.sum():,}", f"{len(self.words):,}")

        def prepare(state: Any) -> Tables:
            if parent is not None:
                tables = parent.start_for(self.words, self._layout, to_host(state.subwords)[: self._layout.size])
                subwords, contexts = (padded(new, len(old)) for new, old in zip(tables, state, strict=False))
                state = state._replace(subwords=subwords, contexts=contexts)
            return state._replace(total_steps=np.int32(steps))

        loop = Loop(self._stepper, folder, prepare)
        loop.run(steps, title=f"Embedding {Path(self._name).name}")
        subwords, contexts = to_host(loop.state[:2])
        tables = subwords[: self._layout.size], contexts[: len(self.words)]
        trained = TrainedVectors.of(self.words, self._layout, *tables, self.corpus.tokenizer.language)
        return trained if parent is None else trained.followed_by(parent)

    @functools.cached_property
    def _layout(self) -> SubwordLayout:
        return SubwordLayout.of(self.words, self._settings.shortest, self._settings.longest)

    @functools.cached_property
    def batches(self) -> WindowBatches:
        settings = self._settings
        return WindowBatches(
            self.corpus.tokens,
            self.corpus.counts[: len(self.words)],
            self._layout,
            positions=settings.batch_words,
            # In a small vocabulary every word is frequent, and the usual threshold would drop nearly all the text.
            subsample=max(1e-4, 1 / len(self.words)) if settings.subsample is None else settings.subsample,
            seed=settings.seed,
            devices=device_count(),
            centres=self._centres,
        )

    @property
    def task(self) -> SkipGram:
        settings = self._settings
        return SkipGram(
            # With spare rows, so that the tables divide over any mesh.
            words=round_up(len(self.words), device_count()),
            rows=round_up(self._layout.size, device_count()),
            dim=settings.dim,
            window=settings.window,
            negatives=settings.negatives,
            learning_rate=settings.learning_rate,
            frequency_bias=settings.bias == "frequency",
            precision=settings.precision or fastest_precision(),
        )

    @functools.cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.task, self.batches, self._settings.seed)
