"""Batches on a mesh. Rows of zeros are added until they divide evenly, and each host supplies only its own."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from xljax.runtime.hardware import on_each_core
from xljax.runtime.mesh import DATA, FSDP

# A search's cache takes 0.3 to 2 GB. A container may have far less memory than its host reports.
_BYTES_A_BATCH, _MOST_AT_ONCE = 3 * 2**30, 8

# (a batch's count of rows, what builds those with the given rising numbers) -> the batch
Load = Callable[[int, Callable[[np.ndarray], Any]], Any]


def by_rows(mesh: Mesh | AbstractMesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec((DATA, FSDP)))


def all_rows(count: int, build: Callable[[np.ndarray], Any]) -> Any:
    """The `Load` that leaves a whole batch on the host."""
    return build(np.arange(count))


def load_rows(mesh: Mesh, count: int, build: Callable[[np.ndarray], Any]) -> Any:
    """With a mesh, the `Load` that builds only the rows for this host's devices."""
    total = _even(mesh, count)
    own = _own_rows(mesh, total)

    def placed(array: np.ndarray) -> jax.Array:
        if missing := len(own) - len(array):
            array = np.pad(array, [(0, missing)] + [(0, 0)] * (array.ndim - 1))
        return jax.make_array_from_process_local_data(by_rows(mesh), array, (total, *array.shape[1:]))

    return jax.tree.map(placed, build(own[own < count]))


def shard_rows(mesh: Mesh, batch: Any) -> Any:
    """For a tree of arrays that every host has whole. Those that are already on devices stay."""

    def placed(array: Any) -> jax.Array:
        if isinstance(array, jax.Array):
            return array
        return load_rows(mesh, len(array), lambda own: array if len(own) == len(array) else array[own])

    return jax.tree.map(placed, batch)


def each_batch(mesh: Mesh, work: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    """`work` on each, in order, and on a CPU as many at once as its cores and memory allow."""
    room = max(1, psutil.virtual_memory().total // _BYTES_A_BATCH)
    return on_each_core(work, batches, mesh.size, min(room, _MOST_AT_ONCE))


def abstract_rows(mesh: Mesh | AbstractMesh, batch: Any) -> Any:
    """The shapes that `shard_rows` would give."""

    def shape(array: Any) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        return jax.ShapeDtypeStruct((_even(mesh, len(array)), *array.shape[1:]), dtype, sharding=by_rows(mesh))

    return jax.tree.map(shape, batch)


def _even(mesh: Mesh | AbstractMesh, count: int) -> int:
    return count + -count % (mesh.shape[DATA] * mesh.shape[FSDP])


@functools.lru_cache(64)
def _own_rows(mesh: Mesh, total: int) -> np.ndarray:
    parts = by_rows(mesh).addressable_devices_indices_map((total,)).values()
    return np.unique(np.concatenate([np.arange(total)[part] for part in parts]))
