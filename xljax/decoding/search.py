"""Runs the beam search on any Flax model that has `encode`, `init_state` and `step`."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from xljax.data.batch import Batch, Packed
from xljax.data.symbols import EOS, SEPARATOR
from xljax.decoding.beam import DecoderState, Hypotheses, Step, beam_search
from xljax.runtime.hardware import device_count, on_cpu
from xljax.runtime.noise import gumbel

_SLACK = 10
_GROUPS, _GROUP_HYPOTHESES = 4, 160


def decoding_tokens(devices: int, *, searching: bool = False) -> int:
    """Source tokens in a batch: few enough to stay in a CPU's cache, and enough to fill an accelerator."""
    return (2048 * (_GROUPS if searching and _regroups() else 1)) if on_cpu() else 16384 * devices


def _regroups() -> bool:
    # On a CPU every row costs time, even a finished one. Over several devices, moving rows costs more.
    return on_cpu() and device_count() == 1


def _in_last_sentence(row: Packed) -> Bool[Array, "batch len"]:
    """For rows of one example each: the tokens that are neither padding nor an earlier sentence."""
    return (row.segments > 0) & (jax.lax.cumsum((row.tokens == SEPARATOR).astype(int), axis=1, reverse=True) == 0)


@functools.partial(jax.jit, static_argnames=("model", "beam", "alpha", "ratio", "earlier_too", "count"))
def search(
    model: nn.Module,
    params: Any,
    batch: Batch,
    allowed: Bool[Array, " outputs"],
    *,
    beam: int,
    alpha: float,
    ratio: float,
    earlier_too: bool = False,
    count: int = 1,
) -> Hypotheses:
    """Translates one sentence a row, each into at most `ratio` times its own length, and a few tokens more.

    With `earlier_too`, the sentences of its context are translated before it.
    """
    wanted = _in_last_sentence(batch.source)
    if earlier_too:
        wanted = jnp.hstack([row.segments > 0 for row in (batch.source, batch.context) if row is not None])
    lengths = wanted.sum(axis=1)
    limits = jnp.where(lengths > 0, (ratio * lengths).astype(jnp.int32) + _SLACK, 0)
    length = int(ratio * wanted.shape[1]) + _SLACK + 1
    allowed = allowed.at[SEPARATOR].set(earlier_too)
    step, memories, state = _begin(model, params, batch, beam, length)
    group = -(_GROUP_HYPOTHESES // -beam) if _regroups() else 0
    return beam_search(
        step, memories, state, limits, beam=beam, length=length, alpha=alpha, allowed=allowed, group=group, count=count
    )


def generate(
    model: nn.Module,
    params: Any,
    batch: Batch,
    allowed: Bool[Array, "batch outputs"],
    limits: Int[Array, " batch"],
    length: int,
    temperature: float = 0,
    seed: Array | int = 0,
) -> Int[Array, "batch length"]:
    """One translation a row, for use inside a step: greedy or, above a temperature of 0, sampled.

    Each row may be for another language.
    """
    step, memories, state = _begin(model, params, batch, 1, length)
    # EOS stays possible, since a row at its limit must end.
    barred = jnp.where(allowed.at[:, SEPARATOR].set(False).at[:, EOS].set(True), 0, -jnp.inf)[:, None]

    def choose(memories: Any, state: DecoderState, previous: Array, position: Array) -> tuple[Array, DecoderState]:
        logits, state = step(memories, state, previous, position)
        if temperature:
            logits += temperature * gumbel(logits.shape, jnp.uint32(seed) + jnp.uint32(position))
        return logits + barred, state

    return beam_search(choose, memories, state, limits, beam=1, length=length, alpha=0).tokens[:, 0]


def _begin(model: nn.Module, params: Any, batch: Batch, beam: int, length: int) -> tuple[Step, Any, DecoderState]:
    apply: Any = functools.partial(model.apply, {"params": params})
    memories = apply(batch.source, batch.bert, batch.context, method="encode")
    return functools.partial(apply, method="step"), memories, apply(memories, beam, length, method="init_state")
