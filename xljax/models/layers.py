"""Small parts that the models share."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from xljax.data.batch import Packed
from xljax.data.symbols import BOS, PAD
from xljax.runtime.matmul import matmul
from xljax.runtime.noise import random_bits

Tokens = Packed | Int[Array, "batch len"]


def as_packed(tokens: Tokens) -> Packed:
    """Plain token ids mean one sentence a row, with PAD after it."""
    if isinstance(tokens, Packed):
        return tokens
    return Packed(
        tokens, (tokens != PAD).astype(jnp.int32), jnp.broadcast_to(jnp.arange(tokens.shape[1]), tokens.shape)
    )


def previous_tokens(target: Packed) -> Int[Array, "batch len"]:
    """What a decoder is fed at each position."""
    return jnp.where(target.positions == 0, BOS, jnp.roll(target.tokens, 1, axis=1))


def uniform(std: float) -> nn.initializers.Initializer:
    """Uniform rather than normal, which takes several times as long to compile."""
    bound = math.sqrt(3) * std

    def initialise(key: Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound) if std else jnp.zeros(shape, dtype)

    return initialise


def rms_norm(x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


class Linear(nn.Module):
    """`nn.Dense` on our mixed-precision product. `gain` scales the initial weights."""

    features: int
    dtype: DTypeLike = jnp.float32
    use_bias: bool = True
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        kernel = self.param("kernel", uniform(self.gain / math.sqrt(x.shape[-1])), (x.shape[-1], self.features))
        y = matmul(x, kernel, self.dtype)
        return y + self.param("bias", nn.initializers.zeros, (self.features,)) if self.use_bias else y


class Kernel(nn.Module):
    """A bare matrix, for products that are made inside a loop."""

    inputs: int
    outputs: int
    start: nn.initializers.Initializer

    @nn.compact
    def __call__(self) -> Float[Array, "inputs outputs"]:
        return self.param("kernel", self.start, (self.inputs, self.outputs))


class Noise:
    """Dropout masks for one pass of a model; with no key, it drops nothing.

    Masks come from hashing each element's index. That fuses with its neighbours, costs a fraction of
    threefry, and gives the same mask however the array is sharded.
    """

    def __init__(self, key: Array | None) -> None:
        self._seed = None if key is None else jax.random.bits(key)
        self._draws = 0

    @property
    def active(self) -> bool:
        return self._seed is not None

    def bits(self, shape: tuple[int, ...]) -> Array:
        assert self._seed is not None
        self._draws += 1
        return random_bits(shape, self._seed + jnp.uint32(self._draws))

    def dropout(self, x: Array, rate: float) -> Array:
        return jnp.where(self._keep(x.shape, rate), x / (1 - rate), 0) if self.active and rate else x

    def drop_vectors(self, x: Array, rate: float) -> Array:
        """Blanks whole tokens, and leaves the others as they are."""
        return jnp.where(self._keep(x.shape[:-1], rate)[..., None], x, 0) if self.active and rate else x

    def _keep(self, shape: tuple[int, ...], rate: float) -> Array:
        return self.bits(shape) >= jnp.uint32(rate * 2**32)


def position_waves(positions: Int[Array, "*batch"], width: int, base: float) -> tuple[Array, Array]:
    """The sines and cosines of sinusoidal and rotary positions, each `width // 2` wide."""
    angles = positions[..., None] * base ** (-jnp.arange(width // 2) / (width // 2))
    # Without the barrier XLA computes them again inside every layer that reads them.
    return jax.lax.optimization_barrier((jnp.sin(angles), jnp.cos(angles)))
