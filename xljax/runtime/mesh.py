"""The device mesh, and how batches and weights lie on it."""

from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

DATA_AXIS = "data"


def make_mesh() -> Mesh:
    """Every device, along one axis that divides the rows of a batch."""
    return jax.make_mesh((jax.device_count(),), (DATA_AXIS,), axis_types=(AxisType.Auto,))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def by_rows(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(DATA_AXIS))


def shard_rows(mesh: Mesh, batch: Any) -> Any:
    """Puts a tree of host arrays on the mesh, adding rows of zeros until they divide evenly."""

    def padded(array: np.ndarray) -> np.ndarray:
        missing = -len(array) % mesh.shape[DATA_AXIS]
        return np.pad(array, [(0, missing)] + [(0, 0)] * (array.ndim - 1)) if missing else array

    return jax.device_put(jax.tree.map(padded, batch), by_rows(mesh))
