"""Attention over whole sequences, and over a beam search's cache."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from xljax.runtime.matmul import matmul

Heads = Float[Array, "batch heads len head_width"]

_MASKED = -1e9  # finite, so that a query with nothing to see gives no NaN
_CHUNK = 16


def split_heads(x: Float[Array, "batch len width"], heads: int, parts: int = 1) -> list[Heads]:
    """Cuts a fused projection into its `parts`, and each into heads."""
    return [part.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for part in jnp.split(x, parts, axis=-1)]


def _merge_heads(x: Heads) -> Float[Array, "batch len width"]:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def same_sentence(queries: Int[Array, "batch q"], keys: Int[Array, "batch k"]) -> Bool[Array, "batch q k"]:
    return queries[:, :, None] == keys[:, None, :]


def rotate(x: Heads, waves: tuple[Array, Array]) -> Heads:
    """Rotary positions (Su et al. 2021)."""
    sin, cos = (wave[:, None] for wave in waves)
    # Fused with the transposes around it, this would be several times slower on a CPU.
    first, second = jnp.split(jax.lax.optimization_barrier(x), 2, axis=-1)
    turned = jnp.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)
    return jax.lax.optimization_barrier(turned)


def _scores(query: Heads, key: Array, mask: Bool[Array, "batch q k"], *, transpose: bool = True) -> Array:
    return jnp.where(mask[:, None], matmul(query * query.shape[-1] ** -0.5, key, transpose=transpose), _MASKED)


def masked_softmax(scores: Array, mask: Bool[Array, "..."]) -> Array:
    """All zeros where there is nothing to see."""
    return jax.nn.softmax(jnp.where(mask, scores, _MASKED)) * mask.any(axis=-1, keepdims=True)


def attention_weights(query: Heads, key: Heads, mask: Bool[Array, "batch q k"]) -> Float[Array, "batch heads q k"]:
    return jax.nn.softmax(_scores(query, key, mask))


def attend(query: Heads, key: Heads, value: Heads, mask: Bool[Array, "batch q k"]) -> Float[Array, "batch q width"]:
    return _merge_heads(matmul(attention_weights(query, key, mask), value))


class Cache(NamedTuple):
    """The keys and values of every beam at every position. An entry is one beam at one of a chunk's positions.

    Nothing here is ever reordered. A hypothesis instead carries its ancestry, the beam that it was in at
    each position, and attends to those entries alone.
    """

    keys: Float[Array, "chunk batch heads head_width entry"]  # as the product wants them
    values: Float[Array, "chunk batch heads entry head_width"]

    @classmethod
    def empty(cls, batch: int, beam: int, length: int, heads: int, head_width: int) -> "Cache":
        values = jnp.zeros((-(-length // _CHUNK), batch, heads, _CHUNK * beam, head_width))
        return cls(values.mT, values)

    @property
    def chunks(self) -> int:
        return self.keys.shape[0]

    def no_ancestry(self) -> Int[Array, "batch beam len"]:
        _, batch, _, entries, _ = self.values.shape
        return jnp.full((batch, entries // _CHUNK, self.chunks * _CHUNK), -1)

    def write(self, key: Heads, value: Heads, position: Array, rows: Array | None = None) -> "Cache":
        chunk, entry = position // _CHUNK, position % _CHUNK * key.shape[2]
        return Cache(
            _written(self.keys, key.mT, chunk, rows, (0, 0, entry)),
            _written(self.values, value, chunk, rows, (0, entry, 0)),
        )

    def attend(
        self, query: Heads, ancestry: Int[Array, "batch beam len"], position: Array, rows: Array | None = None
    ) -> Array:
        """A running softmax over the chunks written so far, so the unused rest costs nothing."""
        batch, _, beam, _ = query.shape

        def add_chunk(chunk: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            peak, total, output = carry
            owners = jax.lax.dynamic_slice_in_dim(ancestry, chunk * _CHUNK, _CHUNK, axis=2)
            own = (owners[..., None] == jnp.arange(beam)).reshape(batch, beam, -1)
            keys, values = (part[chunk] if rows is None else part.at[chunk, rows].get(mode="clip") for part in self)
            scores = _scores(query, keys, own, transpose=False)
            new_peak = jnp.maximum(peak, scores.max(axis=-1, keepdims=True))
            weights, decay = jnp.exp(scores - new_peak), jnp.exp(peak - new_peak)
            return (
                new_peak,
                total * decay + weights.sum(-1, keepdims=True),
                output * decay + matmul(weights, values),
            )

        column = jnp.zeros_like(query[..., :1])
        _, total, output = jax.lax.fori_loop(
            0, position // _CHUNK + 1, add_chunk, (column + _MASKED, column, jnp.zeros_like(query))
        )
        return _merge_heads(output / total)


def _written(cache: Array, new: Array, chunk: Array, rows: Array | None, corner: tuple[Array | int, ...]) -> Array:
    if rows is None:
        return jax.lax.dynamic_update_slice(cache, new[None], (chunk, 0, *corner))
    # With an index for every axis, in order, XLA writes in place. With fewer it would transpose the whole cache.
    corners = jnp.stack(jnp.broadcast_arrays(chunk, rows, *corner), axis=1)
    axes = jax.lax.ScatterDimensionNumbers((1, 2, 3), (0, 1), (0, 1, 2, 3, 4))
    return jax.lax.scatter(cache, corners, new, axes, mode="drop")
