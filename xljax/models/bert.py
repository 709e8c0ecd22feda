"""BERT's encoder (Devlin et al. 2019), for inference."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from xljax.data.batch import Packed
from xljax.models.attention import attend, same_sentence, split_heads
from xljax.models.layers import Linear, as_packed


class Bert(nn.Module):
    """The defaults are mBERT's. With fewer `layers` than a checkpoint has, it gives that layer's states."""

    vocabulary: int = 119547
    width: int = 768
    ffn: int = 3072
    heads: int = 12
    layers: int = 12
    max_positions: int = 512
    epsilon: float = 1e-12
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, tokens: Packed | Int[Array, "batch len"]) -> Float[Array, "batch len width"]:
        packed = as_packed(tokens)
        linear = functools.partial(Linear, dtype=self.dtype)
        norm = functools.partial(nn.LayerNorm, epsilon=self.epsilon, use_fast_variance=False)
        x = nn.Embed(self.vocabulary, self.width, name="words")(packed.tokens)
        x += nn.Embed(self.max_positions, self.width, name="positions")(packed.positions)
        x = norm(name="embedding_norm")(x + self.param("token_type", nn.initializers.zeros, (self.width,)))
        mask = same_sentence(packed.segments, packed.segments)
        for layer in range(self.layers):
            query, key, value = split_heads(linear(3 * self.width, name=f"qkv_{layer}")(x), self.heads, 3)
            x += linear(self.width, name=f"attention_out_{layer}")(attend(query, key, value, mask))
            x = norm(name=f"attention_norm_{layer}")(x)
            hidden = linear(self.ffn, name=f"ffn_in_{layer}")(x)
            hidden *= 0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5)  # exact GELU; erf is cheaper than JAX's erfc
            x = norm(name=f"ffn_norm_{layer}")(x + linear(self.width, name=f"ffn_out_{layer}")(hidden))
        return x
