"""Translates sentences of word numbers, on every core."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xljax.phrase.language_model import LanguageModel
from xljax.phrase.options import Candidates, Weights
from xljax.phrase.search import Model, Workspace, search
from xljax.phrase.sentences import Sentences, offsets_of
from xljax.phrase.table import NONE, PhraseTable
from xljax.runtime.workers import cpu_count, in_threads

MAX_BEAM = 1000
_BATCH_TOKENS = (500, 50_000)  # a batch scores its phrases once, so larger is cheaper until cores stand idle


class Translations(NamedTuple):
    text: Sentences
    copied: np.ndarray  # [token] the place in its source sentence of the word that it copies, or NONE
    scores: np.ndarray  # the model's

    @classmethod
    def joined(cls, parts: Iterable["Translations"]) -> "Translations":
        texts, copied, scores = zip(cls(Sentences.of([]), np.zeros(0, np.int32), np.zeros(0)), *parts, strict=True)
        return cls(Sentences.joined(texts), np.concatenate(copied), np.concatenate(scores))


@dataclasses.dataclass(frozen=True, eq=False)
class Decoder:
    table: PhraseTable
    model: LanguageModel
    weights: Weights = Weights()  # noqa: RUF009 (it is a tuple)
    beam: int = 100
    distortion_limit: int = 6
    table_limit: int = 20

    def translate(
        self, text: Sentences, copies: np.ndarray, report: Callable[[int], object] = lambda done: None
    ) -> Translations:
        """`copies` has the target's number for the spelling of each token, for those that the table lacks."""
        return self.n_best(text, copies, 1, report)[0]

    def n_best(
        self, text: Sentences, copies: np.ndarray, count: int, report: Callable[[int], object] = lambda done: None
    ) -> list[Translations]:
        """Every sentence's best, then its second best, and so on. One that it lacks is empty, and scores -inf."""
        parts, done = [], 0
        for part in in_threads(lambda batch: self._ranked(self._candidates(batch), count), _batches(text, copies)):
            parts.append(part)
            report(done := done + len(part[0].scores))
        return [Translations.joined(part[rank] for part in parts) for rank in range(count)]

    def prepare(self, text: Sentences, copies: np.ndarray) -> list[Candidates]:
        """For searching the same text under many weights."""
        return list(in_threads(self._candidates, _batches(text, copies)))

    def search(self, candidates: Candidates) -> Translations:
        return self._ranked(candidates, 1)[0]

    def _ranked(self, candidates: Candidates, count: int) -> list[Translations]:
        text, targets, weights = candidates.text, candidates.targets, self.weights
        model = Model(
            self.model.words,
            self.model.nodes,
            *candidates.ranked(weights, self.table_limit),
            targets.tokens,
            targets.offsets,
            float(weights.language_model),
            float(weights.distortion),
            self.distortion_limit,
            count > 1,
        )
        space = Workspace.of(text.lengths.max(), candidates.phrases.shape[1], self.beam, self.distortion_limit)
        steps, scores = np.full((count, len(text.tokens), 2), NONE, np.int32), np.full((count, len(text)), -np.inf)
        search(model, space, candidates.phrases, text.offsets, steps, scores)
        return [_spelt_out(candidates, *rank) for rank in zip(steps, scores, strict=True)]

    def _candidates(self, batch: tuple[Sentences, np.ndarray]) -> Candidates:
        return Candidates.of(*batch, self.table, self.model)


def _spelt_out(candidates: Candidates, steps: np.ndarray, scores: np.ndarray) -> Translations:
    text, taken = candidates.text, steps[:, 0] != NONE
    rows, starts = steps[taken].T
    words = candidates.targets[rows]
    copied = np.where(rows < len(candidates.features), NONE, text.places()[starts]).astype(np.int32)
    offsets = words.offsets[offsets_of(taken)[text.offsets]]
    return Translations(Sentences(words.tokens, offsets), copied.repeat(words.lengths), scores)


def _batches(text: Sentences, copies: np.ndarray) -> Iterator[tuple[Sentences, np.ndarray]]:
    size = np.clip(len(text.tokens) / (2 * cpu_count()), *_BATCH_TOKENS)
    marks = np.linspace(0, len(text.tokens), round(len(text.tokens) / size) + 1)[1:-1]
    for start, end in pairwise(np.unique([0, *np.searchsorted(text.offsets, marks), len(text)])):
        yield text[start:end], copies[text.offsets[start] : text.offsets[end]]
