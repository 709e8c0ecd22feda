"""First dictionaries for self-learning, made without supervision."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from xljax.embeddings.induction import Pairs, both_ways, rank_gaps
from xljax.embeddings.linear import normalise, principal_axes, product
from xljax.embeddings.neighbours import NEIGHBOURHOOD
from xljax.embeddings.vectors import Vectors


def identical_pairs(source: Vectors, target: Vectors) -> np.ndarray:
    """[pair, 2]: the rows of the words that are spelt alike, the most frequent first."""
    pairs = [(row, target.rows[word]) for row, word in enumerate(source.words) if word in target.rows]
    return np.array(sorted(pairs, key=max), np.int32).reshape(-1, 2)


@functools.partial(jax.jit, static_argnames="words")
def structural_pairs(
    x: Float[Array, "n dim"], y: Float[Array, "m dim"], words: int = 4000, rank_weight: float = 0.0
) -> Pairs:
    """Matches the most frequent words by how their similarities to each other are spread (Artetxe et al. 2018)."""
    words = min(words, len(x), len(y))
    rows = jnp.arange(words)
    scores = product(_profiles(x[:words]), _profiles(y[:words]).T) - rank_weight * rank_gaps(rows, rows)

    def best(scores: Array) -> Array:
        crowding = jax.lax.top_k(scores.T, min(NEIGHBOURHOOD, words))[0].mean(axis=1)
        return (scores - crowding / 2).argmax(axis=1)

    return both_ways(rows, best(scores), rows, best(scores.T))


def _profiles(x: Array) -> Array:
    """The sorted rows of the square root of X Xᵀ, which no rotation changes."""
    values, axes = principal_axes(x)
    half = product(x, axes) * jax.lax.rsqrt(jnp.maximum(values, 1e-3 * values[0] + 1e-30))
    return normalise(jnp.sort(product(half, half.T), axis=1, stable=False))
