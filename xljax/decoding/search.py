"""Runs the beam search on any Flax model that has `encode`, `init_state` and `step`."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from xljax.data.batch import Batch
from xljax.decoding.beam import Hypotheses, beam_search
from xljax.runtime.hardware import on_cpu

_SLACK = 10


def decoding_tokens() -> int:
    """Source tokens in a batch: few enough to stay in a CPU's cache, and enough to fill an accelerator."""
    return 2048 if on_cpu() else 16384 * jax.device_count()


@functools.partial(jax.jit, static_argnames=("model", "beam", "alpha", "ratio"))
def search(
    model: nn.Module,
    params: Any,
    batch: Batch,
    allowed: Bool[Array, " outputs"],
    *,
    beam: int,
    alpha: float,
    ratio: float,
) -> Hypotheses:
    """Translates one sentence a row, each into at most `ratio` times its own length, and a few tokens more."""
    apply: Any = functools.partial(model.apply, {"params": params})
    lengths = (batch.source.segments > 0).sum(axis=1)
    limits = jnp.where(lengths > 0, (ratio * lengths).astype(jnp.int32) + _SLACK, 0)
    length = int(ratio * batch.source.tokens.shape[1]) + _SLACK + 1
    memories = apply(batch.source, batch.bert, method="encode")
    state = apply(memories, beam, length, method="init_state")
    step = functools.partial(apply, memories, method="step")
    return beam_search(step, state, limits, beam=beam, length=length, alpha=alpha, allowed=allowed[None])
