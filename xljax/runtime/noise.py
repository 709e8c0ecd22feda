"""Random bits as a hash of an index. They fuse with their use, and cost a fraction of threefry."""

import jax.numpy as jnp
from jaxtyping import Array, UInt32


def hashed(index: UInt32[Array, "..."], seed: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    return _mix(index * jnp.uint32(0x9E3779B1) + _mix(seed))


def _mix(x: Array) -> Array:
    x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
    return (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
