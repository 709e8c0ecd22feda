"""Translating with a neural model."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from xljax.data.batch import Collator, Example
from xljax.data.buckets import decoding_batches
from xljax.decoding.search import decoding_tokens, search
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.runtime.files import PathLike
from xljax.runtime.hardware import fastest_precision, on_cpu
from xljax.runtime.mesh import make_mesh, replicated, shard_rows
from xljax.serving.saved_model import SavedModel


class NeuralEngine:
    max_beam = 100

    def __init__(self, saved: SavedModel, bert: FrozenBert | None = None, cache: StateCache | None = None) -> None:
        self._saved, self._bert, self._mesh = saved, bert, make_mesh()
        # A CPU gains nothing from bfloat16 on products this small.
        self._module = saved.card.module("float32" if on_cpu() else fastest_precision())
        self._params = jax.device_put(saved.params, replicated(self._mesh))
        reader = cache or bert
        self._collate = Collator(saved.tokenizer.sizes, reader.states if reader else None)
        self.directions, self.extra_directions = saved.card.directions, saved.card.extra_directions

    @classmethod
    def load(cls, folder: Path, bert: PathLike | None) -> "NeuralEngine":
        saved = SavedModel.load(folder)
        reference = saved.card.bert
        if reference is None:
            return cls(saved)
        name = str(bert or reference.name)
        frozen = FrozenBert(name, reference.layer)
        reference.require(frozen.fingerprint, name)
        return cls(saved, frozen)

    def fits(self, text: str) -> bool:
        return len(self._saved.tokenizer.encode([text])[0]) < self._saved.card.longest_source

    def towards(self, target: str, source: str | None, beam: int | None) -> Callable[[Sequence[str]], list[str]]:
        return functools.partial(self._translate, target, beam or self._saved.card.beam)

    def _translate(self, target: str, beam: int, parts: Sequence[str]) -> list[str]:
        card, tokenizer = self._saved.card, self._saved.tokenizer
        pieces = self._bert.pieces(parts) if self._bert else [None] * len(parts)
        tag, no_reference = [tokenizer.tag(target)], np.zeros(0, np.int32)
        examples = [
            Example(np.concatenate([tag, ids]), no_reference, bert)
            for ids, bert in zip(tokenizer.encode(parts), pieces, strict=True)
        ]
        outputs = [""] * len(parts)
        for indices, batch in decoding_batches(examples, self._collate, decoding_tokens() * 5 // max(beam, 5)):
            found = search(
                self._module,
                self._params,
                shard_rows(self._mesh, batch),
                self._saved.allowed[target],
                beam=beam,
                alpha=card.length_penalty,
                ratio=card.length_ratio,
            )
            for index, tokens in zip(indices, np.asarray(found.tokens)[:, 0], strict=False):
                outputs[index] = tokenizer.decode(tokens[tokens > 0])
        return outputs
