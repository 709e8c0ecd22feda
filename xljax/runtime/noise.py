"""Random bits as a hash of an index. They fuse with their use, and cost a fraction of threefry."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, UInt32


def hashed(index: UInt32[Array, "..."], seed: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    return _mix(index * jnp.uint32(0x9E3779B1) + _mix(seed))


def random_bits(shape: tuple[int, ...], seed: UInt32[Array, ""]) -> UInt32[Array, "..."]:
    """The same however the result is sharded."""
    index = sum(
        jax.lax.broadcasted_iota(jnp.uint32, shape, axis) * jnp.uint32(math.prod(shape[axis + 1 :]))
        for axis in range(len(shape))
    )
    return hashed(jnp.asarray(index), seed)


def gumbel(shape: tuple[int, ...], seed: UInt32[Array, ""]) -> Array:
    """Added to logits, it makes their maximum a sample from their softmax."""
    return -jnp.log(-jnp.log(((random_bits(shape, seed) >> 9) + 0.5) / 2**23))


def _mix(x: Array) -> Array:
    x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
    return (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
