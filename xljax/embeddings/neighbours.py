"""Nearest neighbours by cosine and by CSLS (Conneau et al. 2018), a tile of similarities at a time."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from xljax.embeddings.linear import product, unit
from xljax.runtime.mesh import QUERIES

T = TypeVar("T")
Adjust = Callable[[Array, Array, Array], Array]  # of scores, their rows and their columns

NEIGHBOURHOOD = 10
_QUERIES, _KEYS = 256, 16384  # a tile, which a CPU's cache can hold
_GROUP = 32


class Neighbours(NamedTuple):
    """The best first."""

    scores: Float[Array, "queries top"]
    indices: Int[Array, "queries top"]


@functools.partial(jax.jit, static_argnames=("k", "top"))
def csls(x: Float[Array, "n dim"], y: Float[Array, "m dim"], k: int = NEIGHBOURHOOD, top: int = 1) -> Neighbours:
    """For each row of `x`, the `top` rows of `y` by 2 cos(x, y) - r(x) - r(y).

    r is a row's mean cosine with its `k` nearest on the other side.
    """
    x, y = unit(x), unit(y)
    best, near = _searches(x, y, [(top, crowding(y, x, k) / 2), (k, None)])
    return Neighbours(2 * best.scores - near.scores.mean(axis=1, keepdims=True), best.indices)


@functools.partial(jax.jit, static_argnames="k")
def crowding(queries: Array, keys: Array, k: int = NEIGHBOURHOOD) -> Float[Array, " n"]:
    """CSLS's r: each query's mean product with its `k` nearest keys."""
    return nearest(queries, keys, k).scores.mean(axis=1)


def nearest(
    queries: Float[Array, "n dim"],
    keys: Float[Array, "m dim"],
    top: int,
    penalty: Float[Array, " m"] | None = None,
    *,
    precision: str = "float32",
    adjust: Adjust | None = None,
) -> Neighbours:
    """The keys with the highest `query · key - penalty`. `adjust` may change each tile's scores."""
    return _searches(queries.astype(precision), keys.astype(precision), [(top, penalty)], adjust)[0]


def _searches(
    queries: Array, keys: Array, wanted: list[tuple[int, Array | None]], adjust: Adjust | None = None
) -> list[Neighbours]:
    """`nearest` for each count and penalty, from one pass over the products."""
    tops, penalties = [min(top, len(keys)) for top, _ in wanted], [_tiles(keys, penalty)[1] for _, penalty in wanted]
    parts, _, columns = _tiles(keys, None)

    def search(block: Array, rows: Array) -> list[Neighbours]:
        def search_tile(tile: tuple[Array, ...]) -> list[Neighbours]:
            part, numbers, *penalties = tile
            products, found = product(block, part.T), []
            for top, penalty in zip(tops, penalties, strict=True):
                scores = adjust(products - penalty, rows, numbers) if adjust else products - penalty
                best, places = largest(scores, min(top, len(numbers)))
                found.append(Neighbours(best, numbers[0] + places))
            return found

        return list(map(_merged, jax.lax.map(search_tile, (parts, columns, *penalties)), tops))

    return in_blocks(search, queries, jnp.arange(len(queries)))


def _merged(by_tile: Neighbours, top: int) -> Neighbours:
    scores, indices = (array.swapaxes(0, 1).reshape(array.shape[1], -1) for array in by_tile)
    if len(by_tile.scores) == 1:
        return Neighbours(scores, indices)
    best, places = jax.lax.top_k(scores, top)
    return Neighbours(best, jnp.take_along_axis(indices, places, axis=1))


def _tiles(keys: Array, penalty: Array | None) -> tuple[Array, Array, Array]:
    """Keys, their penalties and their numbers, in tiles of one size. Padding has an infinite penalty."""
    count = -(-len(keys) // _KEYS)
    size = -(-len(keys) // (count * _GROUP)) * _GROUP
    missing = count * size - len(keys)
    penalty = jnp.pad(jnp.zeros(len(keys)) if penalty is None else penalty, (0, missing), constant_values=jnp.inf)
    keys = jnp.pad(keys, [(0, missing), (0, 0)]).reshape(count, size, -1)
    return keys, penalty.reshape(count, size), jnp.arange(count * size).reshape(count, size)


def in_blocks(function: Callable[..., T], *arrays: Array) -> T:
    """Applies a function of rows to a block of them at a time. Under `spread`, each device takes some blocks."""
    rows, devices = len(arrays[0]), jax.sharding.get_abstract_mesh().shape.get(QUERIES, 1)
    count = -(-rows // (_QUERIES * devices)) * devices
    size = -(-rows // count)
    padded = [jnp.pad(array, [(0, count * size - rows)] + [(0, 0)] * (array.ndim - 1)) for array in arrays]

    def each(blocks: list[Array]) -> T:
        return jax.lax.map(lambda block: function(*block), blocks)

    def divided(blocks: list[Array]) -> T:
        # Each device picks its own from the whole. Sharded inputs would make XLA shard all the small work before them.
        own = [array.reshape(devices, -1, *array.shape[1:])[jax.lax.axis_index(QUERIES)] for array in blocks]
        return jax.lax.all_gather(each(own), QUERIES, tiled=True)

    run = jax.shard_map(divided, in_specs=jax.P(), out_specs=jax.P(), check_vma=False) if devices > 1 else each
    blocks = run([array.reshape(count, size, *array.shape[1:]) for array in padded])
    return jax.tree.map(lambda array: array.reshape(count * size, *array.shape[2:])[:rows], blocks)


def largest(scores: Float[Array, "n m"], top: int) -> tuple[Array, Array]:
    """`lax.top_k`, which is slow, on only the groups of columns that have the highest maxima, which are quick."""
    groups = scores.shape[1] // _GROUP
    if groups < 2 * top or scores.shape[1] % _GROUP:
        return jax.lax.top_k(scores, top)
    maxima = functools.reduce(jnp.maximum, jnp.split(scores, _GROUP, axis=1))
    columns = (jax.lax.top_k(maxima, top)[1][:, :, None] + groups * jnp.arange(_GROUP)).reshape(len(scores), -1)
    best, places = jax.lax.top_k(jnp.take_along_axis(scores, columns, axis=1, mode="promise_in_bounds"), top)
    return best, jnp.take_along_axis(columns, places, axis=1, mode="promise_in_bounds")
