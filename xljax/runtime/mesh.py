"""The device mesh: batches divide over its `data` and `fsdp` axes, and weights over `fsdp` and `tensor`."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import mesh_utils
from jax.sharding import AxisType, Mesh

from xljax.errors import InputError
from xljax.runtime.hardware import device_count, device_memory

AXES = DATA, FSDP, TENSOR = "data", "fsdp", "tensor"
QUERIES = "queries"  # the one axis of `spread`
_STATE_SHARE = 0.25  # of a device's memory; gradients, gathered weights and activations need the rest


class MeshShape(NamedTuple):
    """None is chosen automatically."""

    data: int | None = None
    fsdp: int | None = None
    tensor: int | None = None

    def resolved(self, devices: int, state_bytes: float = 0) -> tuple[int, int, int]:
        """Copying the weights is fastest, so they are divided only as far as memory demands."""
        options = [
            (devices // (fsdp * tensor), fsdp, tensor)
            for tensor in _divisors(devices)
            for fsdp in _divisors(devices // tensor)
        ]
        options = [option for option in options if all(a in (None, b) for a, b in zip(self, option, strict=True))]
        if not options:
            given = ", ".join(f"mesh.{axis}={size}" for axis, size in zip(AXES, self, strict=True) if size)
            raise InputError(f"{given} does not fit {devices} devices; the three axes must multiply to that")
        least_tensor = [option for option in options if option[2] == options[0][2]]
        room = _STATE_SHARE * device_memory()
        return next((shape for shape in least_tensor if state_bytes <= room * shape[1] * shape[2]), least_tensor[-1])


_requested: ContextVar[MeshShape] = ContextVar("requested", default=MeshShape())  # noqa: B039 (it is a tuple)


@contextlib.contextmanager
def requested(shape: MeshShape) -> Iterator[None]:
    """Shapes the meshes that are made inside."""
    if any(shape):
        shape.resolved(device_count())  # refuses a wrong one before any long work
    token = _requested.set(shape)
    try:
        yield
    finally:
        _requested.reset(token)


def mesh_shape(state_bytes: float = 0) -> tuple[int, int, int]:
    return _requested.get().resolved(device_count(), state_bytes)


def make_mesh(state_bytes: float = 0) -> Mesh:
    """Every host's devices, for weights and optimiser state of this size."""
    devices, shape = jax.devices(), mesh_shape(state_bytes)
    if devices[0].platform == "tpu" and len({getattr(device, "slice_index", 0) for device in devices}) == 1:
        return _mesh(mesh_utils.create_device_mesh(shape, allow_split_physical_axes=True), AXES)
    return _in_order(devices, shape)


def host_mesh() -> Mesh:
    """This host's devices, for work that the hosts divide among themselves. It keeps what it can of the shape."""
    devices, shape = jax.local_devices(), _requested.get()
    tensor = math.gcd(shape.tensor or 1, len(devices))
    fsdp = math.gcd(shape.fsdp or 1, len(devices) // tensor)
    return _in_order(devices, (-1, fsdp, tensor))


def spread() -> contextlib.AbstractContextManager[Any]:
    """Inside, every host must do the same, and searches for neighbours divide their queries over all devices."""
    return jax.set_mesh(_mesh(jax.devices(), (QUERIES,))) if jax.device_count() > 1 else contextlib.nullcontext()


def _in_order(devices: Sequence[Any], shape: tuple[int, int, int]) -> Mesh:
    """The last axes talk most, and stay within a host, or else within a slice, as far as they can."""
    ordered = sorted(devices, key=lambda device: (getattr(device, "slice_index", 0), device.process_index, device.id))
    return _mesh(np.reshape(ordered, shape), AXES)


def _mesh(devices: Any, axes: tuple[str, ...]) -> Mesh:
    return Mesh(devices, axes, (AxisType.Auto,) * len(axes))


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]
