"""How the weights of every model lie on a mesh, and how they move between it and the hosts."""

import re
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from xljax.runtime.mesh import FSDP, TENSOR

_ROWS_FIRST, _COLUMNS_FIRST = (-2, -1), (-1, -2)
# By the end of a weight's path, which the optimiser's state repeats: the dimensions that each axis tries, in order.
_RULES = (
    # A branch's last matrix reads the columns that each device has made, so it needs one sum (Shoeybi et al. 2019).
    (r"out(_\d+)?/kernel", {TENSOR: _ROWS_FIRST, FSDP: _COLUMNS_FIRST}),
    (r"kernel", {TENSOR: _COLUMNS_FIRST, FSDP: _ROWS_FIRST}),
    # Tables of embeddings.
    (r"", {TENSOR: _ROWS_FIRST, FSDP: _ROWS_FIRST}),
)


def replicated(mesh: Mesh | AbstractMesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def shardings(mesh: Mesh | AbstractMesh, tree: Any, axes: tuple[str, ...] = (TENSOR, FSDP)) -> Any:
    """For weights, or a state that holds them. Vectors stay whole, and so does a matrix that an axis can't divide."""

    def sharding(path: Any, leaf: Any) -> NamedSharding:
        if leaf.ndim < 2:
            return replicated(mesh)
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        rule = next(rule for end, rule in _RULES if re.search(f"{end}$", name))
        left, spec = list(leaf.shape), list[tuple[str, ...]]([()] * leaf.ndim)
        for axis in axes:
            size = mesh.shape[axis]
            if size > 1 and (dims := [dim for dim in rule[axis] if left[dim] % size == 0]):
                left[dims[0]] //= size
                spec[dims[0]] += (axis,)
        return NamedSharding(mesh, PartitionSpec(*(names or None for names in spec)))

    return jax.tree.map_with_path(sharding, tree)


def gathered(params: Any) -> Any:
    """Inside a step: whole along `fsdp`. XLA might otherwise move the activations instead, or gather in a loop."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.shape.get(FSDP, 1) == 1:
        return params
    return jax.lax.with_sharding_constraint(params, shardings(mesh, params, (TENSOR,)))


def whole(array: jax.Array) -> jax.Array:
    """Inside a step: on every device, for work that would otherwise gather it many times."""
    if jax.sharding.get_abstract_mesh().size <= 1:
        return array
    return jax.lax.with_sharding_constraint(array, PartitionSpec())


def place(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    """An array that every host has. Unlike `device_put`, this sends nothing between them."""
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)


def place_weights(mesh: Mesh, weights: Any) -> Any:
    return jax.tree.map(place, weights, shardings(mesh, weights))


def to_host(tree: Any) -> Any:
    """Whole copies, on every host."""

    def copied(leaf: Any) -> np.ndarray:
        is_here = not isinstance(leaf, jax.Array) or leaf.is_fully_addressable or leaf.is_fully_replicated
        return np.array(leaf if is_here else process_allgather(leaf, tiled=True))

    return jax.tree.map(copied, tree)


def size_in_bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
