"""Noise on sentences, inside a jitted step. A row is a sentence's tokens, then EOS, then PAD.

Draws have the rows first, so that rows added to fill a mesh change no other's noise.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from xljax.data.symbols import BLANK, EOS, PAD

Rows = Int[Array, "rows width"]

_SHUFFLE, _DROP, _BLANK = 3, 0.1, 0.2


def swapped(rows: Rows, key: Array) -> Rows:
    """Swaps random neighbours, half as many times as there are tokens (Artetxe et al. 2018)."""
    lengths, columns = (rows > EOS).sum(axis=1, keepdims=True), jnp.arange(rows.shape[1])
    places = jax.random.randint(key, (len(rows), rows.shape[1] // 2), 0, lengths - 1).T[..., None]

    def swap(index: Array, rows: Rows) -> Rows:
        offsets = jnp.where(index < lengths // 2, columns - places[index], -1)
        return jnp.select([offsets == 0, offsets == 1], [jnp.roll(rows, -1, axis=1), jnp.roll(rows, 1, axis=1)], rows)

    return jax.lax.fori_loop(0, len(places), swap, rows)


def lample(rows: Rows, key: Array) -> Rows:
    """Shuffles tokens locally, drops some and blanks others (Lample et al. 2018). The first is never dropped."""
    shift, drop, blank = jnp.unstack(jax.random.uniform(key, (*rows.shape, 3)), axis=-1)
    is_word, columns = rows > EOS, jnp.arange(rows.shape[1])
    dropped = is_word & (drop < _DROP) & (columns > 0)
    ranks = jnp.where(dropped, jnp.inf, columns + _SHUFFLE * jnp.where(is_word, shift, 1))
    rows = jnp.select([dropped, is_word & (blank < _BLANK)], [PAD, BLANK], rows)
    return jnp.take_along_axis(rows, jnp.argsort(ranks, axis=1), axis=1)


NOISES: dict[str, Callable[[Rows, Array], Rows]] = {"none": lambda rows, key: rows, "swaps": swapped, "lample": lample}
