"""Dev loss and BLEU for choosing a checkpoint. Only their sums leave the devices."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from xljax.data.batch import Batch, Collator, Example
from xljax.data.buckets import decoding_batches, scoring_batches
from xljax.data.languages import Direction
from xljax.data.sampler import round_up
from xljax.data.symbols import EOS
from xljax.decoding.search import decoding_tokens, search
from xljax.evaluation.bleu import bleu_from_statistics, bleu_statistics
from xljax.runtime.mesh import shard_rows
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
        self._allowed, self._search = allowed, (ratio, earlier_too)
        self._by_model: dict[nn.Module, list[Example]] = {}
        for direction, found in examples.items():
            self._by_model.setdefault(models[direction], []).extend(found)
        self._target_width = round_up(max(len(e.target) for found in examples.values() for e in found), 32)

    def __call__(self, params: Any, *, decode: bool = True) -> dict[str, float]:
        """The loss over all directions and, with `decode`, greedy BLEU on subword pieces: their mean, and each."""
        if not decode:
            return {"dev/loss": self._loss(params)}
        bleu = {f"dev/piece_bleu/{direction}": self._bleu(params, direction) for direction in self._examples}
        return {"dev/loss": self._loss(params), "dev/piece_bleu": float(np.mean(list(bleu.values()))), **bleu}

    def _loss(self, params: Any) -> float:
        sums = [
            _loss_sums(model, params, shard_rows(self._mesh, batch))
            for model, examples in self._by_model.items()
            for _, batch in scoring_batches(examples, self._collate, decoding_tokens())
        ]
        loss, tokens = (sum(float(part[name]) for part in sums) for name in ("loss", "tokens"))
        return loss / tokens

    def _bleu(self, params: Any, direction: Direction) -> float:
        model, allowed, total = self._models[direction], self._allowed[direction.target], jnp.zeros(10, jnp.int32)
        for _, batch in decoding_batches(
            self._examples[direction], self._collate, 2 * decoding_tokens(), self._target_width
        ):
            total += _greedy_statistics(model, params, shard_rows(self._mesh, batch), allowed, *self._search)
        return float(jax.jit(bleu_from_statistics)(total))
