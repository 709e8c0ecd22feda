"""The two ways in which BERT's states enter a translation model."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from xljax.data.batch import BertStates
from xljax.models.layers import Linear, Noise
from xljax.runtime.matmul import matmul


def drop_net(own: Array, from_bert: Array, rate: float, noise: Noise) -> Array:
    """Zhu et al. 2020: in training, each branch is used alone with probability `rate`; otherwise their mean."""
    if not noise.active:
        return (own + from_bert) / 2
    draw = noise.bits((1,))[0] / 2.0**32
    share = jnp.where(draw < rate, 1.0, jnp.where(draw > 1 - rate, 0.0, 0.5))
    return share * own + (1 - share) * from_bert


def overlap_weights(bert: BertStates) -> Float[Array, "batch source pieces"]:
    """For each source token, the share of its text that lies in each of BERT's pieces."""
    source_ends, piece_ends = bert.source_sizes.cumsum(axis=1)[:, :, None], bert.sizes.cumsum(axis=1)[:, None]
    starts = jnp.maximum(source_ends - bert.source_sizes[:, :, None], piece_ends - bert.sizes[:, None])
    return jnp.maximum(jnp.minimum(source_ends, piece_ends) - starts, 0) / jnp.maximum(bert.source_sizes, 1)[..., None]


class BertEmbedding(nn.Module):
    """An embedding for each source token, from BERT's states over the same stretch of text."""

    width: int
    dropout: float
    dtype: DTypeLike

    @nn.compact
    def __call__(self, bert: BertStates, noise: Noise) -> Float[Array, "batch source width"]:
        # A few of BERT's dimensions dwarf the rest. These two are set from the corpus, and not learnt.
        mean = self.param("mean", nn.initializers.zeros, bert.states.shape[-1:])
        deviation = self.param("deviation", nn.initializers.ones, bert.states.shape[-1:])
        states = jax.lax.stop_gradient((bert.states - mean) / deviation)
        projected = Linear(self.width, self.dtype, use_bias=False, name="projection")(
            noise.dropout(states, self.dropout)
        )
        return matmul(overlap_weights(bert), projected)
