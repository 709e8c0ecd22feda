"""One Transformer layer, for the encoder and the decoder, in training and in search."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from xljax.models.attention import Heads, attend, attention_weights, rotate, same_sentence, split_heads
from xljax.models.combiners import CombinerWeights, combine
from xljax.models.fusion import drop_net
from xljax.models.layers import Linear, Noise, rms_norm
from xljax.models.recurrence import plain_dot

_QUERY_GAIN = 1.5


@dataclasses.dataclass(frozen=True)
class LayerShape:
    width: int
    ffn: int
    heads: int
    classic: bool
    dropout: float
    drop_net: float
    dtype: DTypeLike
    context: str

    def linear(self, features: int, *, residual: bool = False) -> Linear:
        # Modern branches start at zero, so that every layer starts as the identity.
        gain = 0.5**0.5 if self.classic else 0.0 if residual else 1.0
        return Linear(features, self.dtype, use_bias=self.classic, gain=gain)

    def keys(self, key: Heads) -> Heads:
        return key if self.classic else rms_norm(key)

    def queries(self, query: Heads) -> Heads:
        return query if self.classic else _QUERY_GAIN * rms_norm(query)


class Memory(NamedTuple):
    """A sequence that a layer attends to, projected once."""

    key: Float[Array, "batch heads head_width len"]  # so that a search does not transpose it at every position
    value: Heads
    segments: Array


class View(NamedTuple):
    """How tokens see the rest of their sentence: directly in training, and through a cache in search."""

    segments: Array
    waves: tuple[Array, Array] | None
    neighbours: Callable[[Array], Sequence[Array]]
    attend: Callable[[Heads, Heads, Heads], Array]


class CrossAttention(nn.Module):
    shape: LayerShape
    reads: str  # names its weights among the intermediates

    def setup(self) -> None:
        self.query = self.shape.linear(self.shape.width)
        self.key_value = self.shape.linear(2 * self.shape.width)
        self.out = self.shape.linear(self.shape.width, residual=True)

    def remember(self, states: Array, segments: Array) -> Memory:
        key, value = split_heads(self.key_value(states), self.shape.heads, 2)
        return Memory(self.shape.keys(key).mT, value, segments)

    def __call__(self, x: Array, segments: Array, memory: Memory) -> Array:
        return self.out(self.read(x, segments, memory))

    def read(self, x: Array, segments: Array, memory: Memory) -> Array:
        query = self.shape.queries(split_heads(self.query(x), self.shape.heads)[0])
        mask = same_sentence(segments, memory.segments)
        if self.is_mutable_collection("intermediates"):
            self.sow("intermediates", self.reads, attention_weights(query, memory.key.mT, mask).mean(axis=1))
        return attend(query, memory.key.mT, memory.value, mask)


class Layer(nn.Module):
    shape: LayerShape
    decoder: bool

    def setup(self) -> None:
        shape = self.shape
        self.qkv, self.out = shape.linear(3 * shape.width), shape.linear(shape.width, residual=True)
        self.ffn_in, self.ffn_out = shape.linear(shape.ffn), shape.linear(shape.width, residual=True)
        self.to_encoder, self.to_bert = CrossAttention(shape, "source"), CrossAttention(shape, "bert")
        self.to_context = CrossAttention(shape, "context")
        self.combiner_weights = CombinerWeights(shape.context, shape.width)
        if shape.classic:
            self.norms = [nn.LayerNorm(epsilon=1e-5) for _ in range(3)]
        else:
            sides = ("previous",) if self.decoder else ("previous", "next")
            self.neighbour_gains = [self.param(side, nn.initializers.zeros, (shape.width,)) for side in sides]

    def __call__(
        self,
        x: Array,
        view: View,
        noise: Noise,
        encoder: Memory | None = None,
        bert: Memory | None = None,
        context: Memory | None = None,
    ) -> Array:
        shape = self.shape

        def self_attention(h: Array) -> Array:
            query, key, value = split_heads(self.qkv(h), shape.heads, 3)
            query, key = shape.queries(query), shape.keys(key)
            if view.waves is not None:
                query, key = rotate(query, view.waves), rotate(key, view.waves)
            return self.out(view.attend(query, key, value))

        def fused(h: Array) -> Array:
            own = self_attention(h) if encoder is None else self.to_encoder(h, view.segments, encoder)
            if context is not None:
                own = self._with_context(h, own, view.segments, context)
            return own if bert is None else drop_net(own, self.to_bert(h, view.segments, bert), shape.drop_net, noise)

        def feed_forward(h: Array) -> Array:
            hidden = jax.nn.relu(self.ffn_in(h))
            return self.ffn_out(hidden if shape.classic else jnp.square(hidden))

        if not shape.classic:
            # A width-3 depthwise convolution: the local order that attention is slow to learn from little text.
            x += sum(gain * side for gain, side in zip(self.neighbour_gains, view.neighbours(rms_norm(x)), strict=True))
        branches = (self_attention, fused, feed_forward) if self.decoder else (fused, feed_forward)
        for index, branch in enumerate(branches):
            if shape.classic:
                x = self.norms[index](x + noise.dropout(branch(x), shape.dropout))
            else:
                x += noise.dropout(branch(rms_norm(x)), shape.dropout)
        return x

    def _with_context(self, h: Array, own: Array, segments: Array, context: Memory) -> Array:
        # The combiner's matrices stand in for the attention's own output projection.
        found = self.to_context.read(h, segments, context)
        found *= same_sentence(segments, context.segments).any(axis=-1, keepdims=True)
        matrices, vectors = self.combiner_weights()
        return combine(self.shape.context, plain_dot(matrices, self.shape.dtype), vectors, found, own, h)
