"""A run's text as token stores in its folder."""

import dataclasses
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from xljax.data.batch import Example
from xljax.data.bitext import Bitext
from xljax.data.context import ContextForm
from xljax.data.corpus import Text
from xljax.data.store import TokenStore
from xljax.data.text import chunked
from xljax.data.tokenizer import Tokenizer
from xljax.errors import InputError
from xljax.experiments.nmt.vocabulary import CHUNK
from xljax.experiments.sources import Part, Sources, say_if_one_document
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.runtime.progress import log

_BERT_PIECES_A_TOKEN = 2


class Dataset:
    def __init__(
        self,
        folder: Path,
        sources: Sources,
        tokenizer: Tokenizer,
        bert: FrozenBert | None,
        *,
        context: ContextForm,
        max_length: int,
        seed: int,
    ) -> None:
        self._folder, self._sources, self._tokenizer, self._bert, self._seed = (folder, sources, tokenizer, bert, seed)
        self._context = context
        self._limits = (max_length, max_length, _BERT_PIECES_A_TOKEN * max_length)[: 3 if bert else 2]
        self.counts: dict[str, dict[str, int]] = {}
        self.train = [self._trainable(part) for part in sources.train]

    def bitext(self, part: Part) -> Bitext:
        bert = None
        if (frozen := self._bert) is not None:
            bert = (
                self._store(part.source, "bert-ids", lambda lines: [pieces.ids for pieces in frozen.pieces(lines)]),
                self._store(part.source, "bert-sizes", lambda lines: [pieces.sizes for pieces in frozen.pieces(lines)]),
            )
        source, target = (self._store(text, "0", self._tokenizer.encode) for text in (part.source, part.target))
        return Bitext(self._tokenizer.tag(part.direction.target), [source], target, part.lines, bert)

    def examples(self, part: Part) -> list[Example]:
        """Every line, with its context. One that is too long is clipped."""
        bitext = self._in_documents(self.bitext(part), part, part.source.filled)
        return [
            bitext.example(line, 0, reach, self._limits)
            for line, reach in zip(bitext.lines, bitext.reach(bitext.lines), strict=True)
        ]

    def resegmented(self, count: int) -> list[Bitext]:
        """The training set with `count` segmentations of each source, the first being the likeliest."""

        def sampled(text: Text, index: int) -> TokenStore:
            rng = np.random.default_rng([self._seed, index])
            return self._store(text, str(index), lambda lines: self._tokenizer.sample(lines, rng))

        return [
            dataclasses.replace(
                bitext, sources=[*bitext.sources, *(sampled(part.source, index) for index in range(1, count))]
            )
            for bitext, part in zip(self.train, self._sources.train, strict=True)
        ]

    def bert_sentences(self) -> Iterator[np.ndarray]:
        """BERT's ids for every source that the run will read."""
        for bitext in (*self.train, *map(self.bitext, self._sources.dev + self._sources.test)):
            assert bitext.bert is not None
            yield from map(bitext.bert[0].__getitem__, bitext.lines)

    def _trainable(self, part: Part) -> Bitext:
        bitext = self.bitext(part)
        filled = part.filled[bitext.lines]
        kept = filled & (bitext.lengths(bitext.lines) <= self._limits).all(axis=1)
        counts = {"pairs": int(kept.sum()), "empty": int((~filled).sum()), "too_long": int((filled & ~kept).sum())}
        if not kept.any():
            raise InputError(
                f"{part.source.path}: no pair is within {self._limits[0]} pieces; "
                "put one sentence on each line, or raise data.max_length"
            )
        log.info("%s: %d training pairs; left out %d empty and %d too long", part.name, *counts.values())
        self.counts[part.name] = counts
        bitext = dataclasses.replace(bitext, lines=bitext.lines[kept])
        bitext = self._in_documents(bitext, part, np.isin(np.arange(len(part.chosen)), bitext.lines))
        if self._context.sentences:
            say_if_one_document(part, self._context.sentences)
            counts |= {
                "documents": len(part.documents) - 1,
                "with_context": int(np.count_nonzero(bitext.reach(bitext.lines))),
            }
            log.info("%s: %d pairs have a context", part.name, counts["with_context"])
        return bitext

    def _in_documents(self, bitext: Bitext, part: Part, usable: np.ndarray) -> Bitext:
        return bitext.in_documents(self._context, part.documents, usable) if self._context.sentences else bitext

    def _store(self, text: Text, view: str, encode: Callable[[Sequence[str]], Sequence[np.ndarray]]) -> TokenStore:
        name = f"{text.language}-{zlib.crc32(text.hashes.tobytes()):08x}-{len(text)}.{view}"
        return TokenStore.cached(self._folder / name, map(encode, chunked(text, CHUNK)))
