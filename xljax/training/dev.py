"""Dev loss and BLEU for choosing a checkpoint. Only their sums leave the devices."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.sharding import Mesh

from xljax.data.batch import Batch, Collator, Example
from xljax.data.buckets import decoding_batches, scoring_batches
from xljax.data.languages import Direction
from xljax.data.sampler import round_up
from xljax.data.symbols import EOS
from xljax.decoding.search import decoding_tokens, search
from xljax.evaluation.bleu import REFERENCE_LENGTH, bleu_from_statistics, bleu_statistics
from xljax.runtime.rows import each_batch, load_rows
from xljax.runtime.sharding import to_host
from xljax.training.translation import loss_sums

_loss_sums = jax.jit(loss_sums, static_argnums=0)


@functools.partial(jax.jit, static_argnames=("model", "ratio", "earlier_too"))
def _greedy_statistics(
    model: nn.Module, params: Any, batch: Batch, allowed: jax.Array, ratio: float, earlier_too: bool
) -> jax.Array:
    tokens = search(model, params, batch, allowed, beam=1, alpha=0.0, ratio=ratio, earlier_too=earlier_too).tokens[:, 0]
    return bleu_statistics(
        tokens, (tokens > EOS).sum(axis=1), batch.target.tokens, (batch.target.tokens > EOS).sum(axis=1)
    )


class DevSet:
    def __init__(
        self,
        models: Mapping[Direction, nn.Module],
        examples: Mapping[Direction, Sequence[Example]],
        collate: Collator,
        mesh: Mesh,
        allowed: Mapping[str, np.ndarray],
        ratio: float,
        earlier_too: bool,
    ) -> None:
        self._models, self._examples, self._collate, self._mesh = models, examples, collate, mesh
        self._allowed, self._search, self._tokens = allowed, (ratio, earlier_too), decoding_tokens(mesh.size)
        self._by_model: dict[nn.Module, list[Example]] = {}
        for direction, found in examples.items():
            self._by_model.setdefault(models[direction], []).extend(found)
        self._target_width = round_up(max(len(e.target) for found in examples.values() for e in found), 32)

    def __call__(self, params: Any, *, decode: bool = True) -> dict[str, float]:
        """The loss over all directions and, with `decode`, greedy BLEU on subword pieces: their mean, and each.

        The tokens behind each figure are counted on the devices, and show that no host added or lost a sentence.
        """
        loss, tokens = self._loss(params)
        metrics = {"dev/loss": loss / tokens, "dev/tokens/scored": tokens}
        if not decode:
            return metrics
        statistics = {direction: self._statistics(params, direction) for direction in self._examples}
        bleu = {f"dev/piece_bleu/{d}": float(jax.jit(bleu_from_statistics)(found)) for d, found in statistics.items()}
        metrics["dev/tokens/references"] = float(sum(found[REFERENCE_LENGTH] for found in statistics.values()))
        return metrics | {"dev/piece_bleu": float(np.mean(list(bleu.values()))), **bleu}

    def _loss(self, params: Any) -> tuple[float, float]:
        sums = [
            _loss_sums(model, params, batch)
            for model, examples in self._by_model.items()
            for _, batch in scoring_batches(examples, self._own_rows, self._tokens)
        ]
        loss, tokens = (sum(float(part[name]) for part in sums) for name in ("loss", "tokens"))
        return loss, tokens

    def _statistics(self, params: Any, direction: Direction) -> np.ndarray:
        model, allowed = self._models[direction], self._allowed[direction.target]
        batches = decoding_batches(self._examples[direction], self._own_rows, 4 * self._tokens, self._target_width)

        def statistics(batch: Batch) -> np.ndarray:
            return to_host(_greedy_statistics(model, params, batch, allowed, *self._search))

        return np.sum([*each_batch(self._mesh, statistics, (batch for _, batch in batches))], axis=0)

    def _own_rows(self, rows: Sequence[Sequence[Example]], widths: Sequence[int]) -> Batch:
        return load_rows(self._mesh, len(rows), lambda own: self._collate([rows[index] for index in own], widths))
