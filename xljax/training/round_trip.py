"""Judging a model with no parallel text: by round-trip BLEU (Lample et al. 2018), in which copying earns nothing."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool

from xljax.data.monolingual import Stream, Unpaired, unpaired
from xljax.data.ragged import padded
from xljax.data.sampler import round_up
from xljax.data.symbols import EOS
from xljax.decoding.search import decoding_tokens
from xljax.evaluation.bleu import bleu_from_statistics, bleu_statistics
from xljax.runtime.rows import shard_rows
from xljax.runtime.sharding import to_host
from xljax.training.back_translation import Course

COLLAPSED = 0.5  # a model that copies more than this share of a language's sentences is no translator


def copies(sources: Array, outputs: Array, odds: Array, twins: Array) -> Bool[Array, " rows"]:
    """Whether each output has most of its source's tokens, and is likelier in the source's language than its own.

    Kindred languages share many words, and an untrained model writes neither, so it takes both.
    For each output id, `odds` is the log-odds of its language against the source's, and `twins` is the source's id.
    """
    is_word = sources > EOS
    kept = (sources[:, :, None] == twins[outputs][:, None]).any(axis=-1) & is_word
    return (2 * kept.sum(axis=1) > is_word.sum(axis=1)) & (jnp.where(outputs > EOS, odds[outputs], 0).sum(axis=1) < 0)


@functools.partial(jax.jit, static_argnums=0)
def _statistics(course: Course, params: Any, text: Unpaired, odds: Array, twins: Array) -> tuple[Array, Array]:
    there = course.translated(params, text)
    back = course.back.translate(params, there, text.tokens.shape[1] * 5 // 4).tokens
    copied = copies(text.tokens, there.tokens, odds, twins)
    # Copies keep their length but match nothing.
    words = jnp.where(copied[:, None], -1, back)
    return bleu_statistics(words, (back > EOS).sum(axis=1), text.tokens, (text.tokens > EOS).sum(axis=1)), copied.sum()


class RoundTrip:
    """Of one stream of a course, on sentences that are held out from training."""

    def __init__(
        self, course: Course, number: int, held_out: Stream, odds: np.ndarray, twins: np.ndarray, mesh: Mesh
    ) -> None:
        self._course, self._tables, self._count = course, (odds, twins), len(held_out.lines)
        width = round_up(held_out.store.lengths[held_out.lines].max(), 16)
        tokens = unpaired([held_out.by_length()], width).tokens
        rows = min(len(tokens), max(1, 2 * decoding_tokens(mesh.size) // width))
        self._batches = [
            shard_rows(mesh, Unpaired(padded(tokens[at : at + rows], rows), np.full(rows, number, np.int32)))
            for at in range(0, len(tokens), rows)
        ]

    def __call__(self, params: Any) -> tuple[float, float]:
        """BLEU on tokens, and the share of sentences that were copied."""
        found = [_statistics(self._course, params, batch, *self._tables) for batch in self._batches]
        statistics, copied = (np.sum(parts, axis=0) for parts in zip(*to_host(found), strict=True))
        return float(jax.jit(bleu_from_statistics)(statistics)), float(copied / self._count)


def judged(trips: Mapping[str, RoundTrip], params: Any) -> tuple[float | None, dict[str, float]]:
    """The weights' merit, which a collapsed model lacks, and the figures behind it."""
    bleu, copied = zip(*(trip(params) for trip in trips.values()), strict=True)
    metrics = {"round_trip/bleu": float(np.mean(bleu)), "round_trip/copied": max(copied)}
    metrics |= {f"round_trip/bleu/{name}": value for name, value in zip(trips, bleu, strict=True)}
    return (None if max(copied) > COLLAPSED else metrics["round_trip/bleu"]), metrics
