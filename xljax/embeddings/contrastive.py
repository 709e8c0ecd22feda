"""Contrastive refinement (after Li et al. 2022): each pair is drawn together, and away from its rivals."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from xljax.embeddings.induction import Pairs
from xljax.embeddings.linear import Maps, product, unit
from xljax.runtime.matmul import matmul

_BATCH = 1024  # pairs, and as many other words on each side
_TEMPERATURE = 0.05
_RATE = 0.035  # over the root of the dimension
_EPSILON = 1e-4  # Adam would otherwise blow up the faint gradients of a fit that is already exact


@functools.partial(jax.jit, static_argnames="precision")
def refine(x: Array, y: Array, maps: Maps, pairs: Pairs, key: Array, steps: int, precision: str) -> Maps:
    """Lowers InfoNCE in both directions with a further matrix on each side."""
    import optax  # slow to import, and scoring or looking up never needs it

    sides, dim = [unit(product(side, matrix)) for side, matrix in zip((x, y), maps, strict=True)], x.shape[1]
    batch, running_weights = min(_BATCH, len(x), len(y)), pairs.weights.cumsum()
    optimizer = optax.adam(lambda step: _RATE / dim**0.5 * (1 - step / steps), eps=_EPSILON)

    def loss(extra: Maps, key: Array) -> Array:
        draws = jax.random.uniform(key, (3, batch))
        chosen = jnp.searchsorted(running_weights, draws[2] * running_weights[-1], side="right")
        left, right = (
            unit(matmul(side[jnp.append(rows[chosen], (draw * len(side)).astype(int))], matrix, precision))
            for side, rows, draw, matrix in zip(sides, pairs, draws, extra, strict=False)
        )

        def rivalry(queries: Array, keys: Array) -> Array:
            # Cosines are at most 1, so no maximum need be found.
            cosines = matmul(queries[:batch], keys, precision, transpose=True)
            return jnp.log(jnp.exp((cosines - 1) / _TEMPERATURE).sum(axis=1)).sum()

        return (rivalry(left, right) + rivalry(right, left) - 2 * (left * right)[:batch].sum() / _TEMPERATURE) / batch

    def step(number: Array, state: tuple[Maps, Any]) -> tuple[Maps, Any]:
        updates, moments = optimizer.update(jax.grad(loss)(state[0], jax.random.fold_in(key, number)), state[1])
        return optax.apply_updates(state[0], updates), moments

    start = Maps(jnp.eye(dim), jnp.eye(dim))
    extra, _ = jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))
    return Maps(*map(product, maps, extra))
