"""A run's text as token stores in its folder."""

import dataclasses
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xljax.data.batch import Example
from xljax.data.bitext import Bitext
from xljax.data.context import ContextForm
from xljax.data.corpus import Text
from xljax.data.monolingual import Stream
from xljax.data.store import TokenStore
from xljax.data.text import chunked
from xljax.data.tokenizer import Tokenizer
from xljax.errors import InputError
from xljax.experiments.nmt.vocabulary import CHUNK
from xljax.experiments.sources import HELPER, Part, Sources, say_if_one_document
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.runtime.progress import log

if TYPE_CHECKING:
    from xljax.serving.word_tokenizer import WordPair

_BERT_PIECES_A_TOKEN = 2
_USUAL = 0.99  # the share of monolingual lines that is back-translated where the longest are far longer


class Dataset:
    def __init__(
        self,
        folder: Path,
        sources: Sources,
        tokenizer: "Tokenizer | WordPair",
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
        self.mono_counts: dict[str, dict[str, int]] = {}
        self.mono = {part.direction: self._stream(part) for part in sources.mono}
        self.held_out = {part.direction: self._held_out(part) for part in sources.round_trip}

    def bitext(self, part: Part) -> Bitext:
        bert = None
        if self._bert and part.split == HELPER:
            unread = TokenStore(np.zeros(0, np.int32), np.zeros(len(part.chosen) + 1, int))
            bert = unread, unread
        elif (frozen := self._bert) is not None:
            bert = (
                self._store(part.source, "bert-ids", lambda lines: [pieces.ids for pieces in frozen.pieces(lines)]),
                self._store(part.source, "bert-sizes", lambda lines: [pieces.sizes for pieces in frozen.pieces(lines)]),
            )
        source, target = map(self._encoded, (part.source, part.target))
        return Bitext(self._tokenizer.lead(part.direction), [source], target, part.lines, bert)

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
            rng, tokenizer = np.random.default_rng([self._seed, index]), self._tokenizer
            assert isinstance(tokenizer, Tokenizer)
            return self._store(text, str(index), lambda lines: tokenizer.sample(lines, rng))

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
            yield from filter(len, map(bitext.bert[0].__getitem__, bitext.lines))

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

    def _stream(self, part: Part) -> Stream:
        store = self._encoded(part.target)
        lengths, longest = store.lengths[part.lines], self._limits[1]
        if not (lengths <= longest).any():
            raise InputError(
                f"{part.target.path}: no line is within {longest} pieces; "
                "put one sentence on each line, or raise data.max_length"
            )
        # A batch is as wide as its longest sentence might be, and takes as long to translate.
        usual = np.quantile(lengths[lengths <= longest], _USUAL, method="higher")
        kept = lengths <= (usual if longest > 1.3 * usual else longest)
        counts = {"lines": int(kept.sum()), "empty": int((~part.filled).sum()), "too_long": int((~kept).sum())}
        log.info("%s: %d monolingual lines; left out %d empty and %d too long", part.name, *counts.values())
        self.mono_counts[part.name] = counts
        return Stream(store, part.lines[kept])

    def _held_out(self, part: Part) -> Stream:
        """Those that are no longer than the lines trained on or, failing any, the shortest."""
        store, learnt = self.mono[part.direction]
        lengths = store.lengths[part.lines]
        return Stream(store, part.lines[lengths <= max(store.lengths[learnt].max(), lengths.min())])

    def _encoded(self, text: Text) -> TokenStore:
        return self._store(text, "0", self._tokenizer.of(text.language).encode)

    def _in_documents(self, bitext: Bitext, part: Part, usable: np.ndarray) -> Bitext:
        return bitext.in_documents(self._context, part.documents, usable) if self._context.sentences else bitext

    def _store(self, text: Text, view: str, encode: Callable[[Sequence[str]], Sequence[np.ndarray]]) -> TokenStore:
        name = f"{text.language}-{zlib.crc32(text.hashes.tobytes()):08x}-{len(text)}.{view}"
        return TokenStore.cached(self._folder / name, map(encode, chunked(text, CHUNK)))
