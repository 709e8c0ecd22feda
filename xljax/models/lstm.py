"""LSTM encoders and attentional decoders over packed rows. They take vectors, so embeddings are the caller's."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from xljax.data.batch import Packed
from xljax.models.attention import masked_softmax, same_sentence
from xljax.models.combiners import CombinerWeights, combine
from xljax.models.layers import Kernel, Linear, Noise, uniform
from xljax.models.recurrence import Dot, plain_dot, recur
from xljax.runtime.matmul import matmul

Vectors = Float[Array, "batch len width"]
Layers = list[tuple[Array, Array]]  # each layer's output and cell


class Reading(NamedTuple):
    """An encoder's view of some rows."""

    states: Vectors
    segments: Array
    # For each layer, the output and the cell, each as its two directions. Where a direction ends a
    # sentence, they are that sentence's summary.
    layers: list[tuple[tuple[Vectors, Vectors], tuple[Vectors, Vectors]]]


class Attended(NamedTuple):
    """A reading as a decoder uses it."""

    keys: Float[Array, "batch width len"]
    values: Vectors
    segments: Array


class DecoderCarry(NamedTuple):
    layers: Layers
    feed: Array  # the attentional output of the position before


def lstm(gates: Array, cell: Array) -> tuple[Array, Array]:
    write, keep, new, show = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
    return jax.nn.sigmoid(show) * jnp.tanh(cell), cell


def _gate_bias(_: Array, shape: tuple[int, ...]) -> Array:
    # Cells start by remembering (Jozefowicz et al. 2015).
    return (jnp.arange(shape[0]) // (shape[0] // 4) == 1).astype(jnp.float32)


def _kernel(inputs: int, outputs: int, name: str | None = None) -> Kernel:
    return Kernel(inputs, outputs, uniform(inputs**-0.5), name=name)


def _edges(segments: Array) -> tuple[Array, Array]:
    """Whether each token is the first of its sentence, and whether it is the last."""
    padded = jnp.pad(segments, ((0, 0), (1, 1)))
    return segments != padded[:, :-2], segments != padded[:, 2:]


def _ends(reading: Reading, segments: Array, directions: tuple[Vectors, Vectors]) -> Vectors:
    """For each of `segments`, what both directions hold once they have read that sentence."""
    same, (first, last) = same_sentence(segments, reading.segments), _edges(reading.segments)
    ends = zip((last, first), directions, strict=True)
    return jnp.concatenate([matmul(1.0 * (same & end[:, None]), part) for end, part in ends], axis=-1)


def summary(reading: Reading) -> Float[Array, "batch width"]:
    """The output that the decoder's top layer starts from, for each row's first sentence."""
    return _ends(reading, jnp.ones((len(reading.segments), 1)), reading.layers[-1][0])[:, 0]


class LstmEncoder(nn.Module):
    """Bidirectional, with half of `width` in each direction."""

    width: int
    layers: int
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Vectors, segments: Array, noise: Noise) -> Reading:
        half, (first, last) = self.width // 2, _edges(segments)
        x, layers = x.swapaxes(0, 1), []
        # One loop runs both directions, the second on the rows reversed.
        goes_on = ~jnp.stack([first.T, last.T[::-1]], axis=1)[..., None]
        for index in range(self.layers):
            # Drawn with the rows first, so that rows added to fill a mesh change no other's mask.
            x = noise.dropout(x.swapaxes(0, 1), self.dropout).swapaxes(0, 1) if index else x
            names = (f"forward_{index}", f"backward_{index}")
            gates = [
                matmul(x, _kernel(x.shape[-1], 4 * half, f"{name}_input")(), self.dtype)
                + self.param(f"{name}_bias", _gate_bias, (4 * half,))
                for name in names
            ]
            matrices = {"state": jnp.stack([_kernel(half, 4 * half, f"{name}_state")() for name in names])}
            zeros = jnp.zeros((2, len(segments), half))
            inputs = jnp.stack([gates[0], gates[1][::-1]], axis=1), goes_on
            found = recur(_encoder_cell, self.dtype, matrices, None, (zeros, zeros), inputs)
            output, cell = ((part[:, 0], part[::-1, 1]) for part in found)
            layers.append(jax.tree.map(lambda part: part.swapaxes(0, 1), (output, cell)))
            x = jnp.concatenate(output, axis=-1)
        return Reading(x.swapaxes(0, 1), segments, layers)


def _encoder_cell(dot: Dot, _: None, carry: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[Any, Any]:
    (output, cell), (gates, goes_on) = carry, inputs
    carry = lstm(gates + dot("state", output * goes_on), cell * goes_on)
    return carry, carry


class LstmDecoder(nn.Module):
    """Luong et al. 2015: general attention, with input feeding. A `combiner` merges in a second attention."""

    width: int
    layers: int
    combiner: str | None = None
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        width = self.width
        self.embedding_input = Linear(4 * width, self.dtype, use_bias=False)
        self.cells = [_kernel(2 * width, 4 * width) for _ in range(self.layers)]
        self.biases = [self.param(f"bias_{index}", _gate_bias, (4 * width,)) for index in range(self.layers)]
        self.attentional = _kernel(2 * width, width)
        self.source_keys, self.context_keys = (Linear(width, self.dtype, use_bias=False) for _ in range(2))
        if self.combiner:
            self.combiner_weights = CombinerWeights(self.combiner, width)

    def remember(self, source: Reading, context: Reading | None = None) -> dict[str, Attended]:
        readings = {"source": (source, self.source_keys), "context": (context, self.context_keys)}
        return {
            name: Attended(project(reading.states).mT, reading.states, reading.segments)
            for name, (reading, project) in readings.items()
            if reading is not None
        }

    def start(self, source: Reading, segments: Array) -> DecoderCarry:
        """For each of `segments`, the encoder's summary of that sentence, from its top layers."""
        # A decoder that is deeper than the encoder repeats the lowest.
        chosen = [source.layers[max(0, len(source.layers) - self.layers + index)] for index in range(self.layers)]
        layers = [(_ends(source, segments, output), _ends(source, segments, cell)) for output, cell in chosen]
        return DecoderCarry(layers, jnp.zeros_like(layers[0][0]))

    def __call__(
        self, x: Vectors, target: Packed, memories: Mapping[str, Attended], start: DecoderCarry, noise: Noise
    ) -> Vectors:
        """The attentional output at every position. `x` holds the tokens before them."""
        kept = [noise.dropout(jnp.ones_like(start.feed), self.dropout) if noise.active else None for _ in self.cells]
        inputs = self.embedding_input(x), self._masks(memories, target.segments), kept
        inputs_by_time = jax.tree.map(
            lambda array: array.swapaxes(0, 1)[:, :, None], ((target.positions == 0)[..., None], start.layers, inputs)
        )
        zeros = jax.tree.map(lambda array: jnp.zeros_like(array[:, :1]), start)
        matrices, vectors = self._weights(memories)
        found = recur(
            functools.partial(_packed_cell, self.combiner), self.dtype, matrices, vectors, zeros, inputs_by_time
        )
        outputs, attention = jax.tree.map(lambda array: array[:, :, 0].swapaxes(0, 1), found)
        for name, weights in attention.items():
            self.sow("intermediates", name, weights)
        return outputs

    def step(self, x: Vectors, memories: Mapping[str, Attended], carry: DecoderCarry) -> DecoderCarry:
        """One position of a search, with beams on the second axis. The new carry's `feed` is the output."""
        matrices, vectors = self._weights(memories)
        inputs = self.embedding_input(x), self._masks(memories, jnp.ones((len(x), 1))), [None] * self.layers
        return _decoder_cell(self.combiner, plain_dot(matrices, self.dtype), vectors, carry, inputs)[0]

    @nn.nowrap
    def _masks(self, memories: Mapping[str, Attended], segments: Array) -> dict[str, Array]:
        return {name: same_sentence(segments, memory.segments) for name, memory in memories.items()}

    def _weights(self, memories: Mapping[str, Attended]) -> tuple[dict[str, Array], dict[str, Array]]:
        matrices, vectors = self.combiner_weights() if self.combiner else ({}, {})
        matrices["attentional"] = self.attentional()
        for index, (kernel, bias) in enumerate(zip(self.cells, self.biases, strict=True)):
            matrices[f"cell_{index}"], vectors[f"bias_{index}"] = kernel(), bias
        for name, memory in memories.items():
            matrices |= {f"{name}_keys": memory.keys, f"{name}_values": memory.values}
        return matrices, vectors


def _packed_cell(combiner: str | None, dot: Dot, vectors: Any, carry: DecoderCarry, inputs: Any) -> tuple[Any, Any]:
    begins, layers, rest = inputs
    carry = jax.tree.map(lambda new, old: jnp.where(begins, new, old), DecoderCarry(layers, jnp.float32(0)), carry)
    carry, attention = _decoder_cell(combiner, dot, vectors, carry, rest)
    return carry, (carry.feed, attention)


def _decoder_cell(
    combiner: str | None, dot: Dot, vectors: Any, carry: DecoderCarry, inputs: Any
) -> tuple[DecoderCarry, dict[str, Array]]:
    embedded, masks, kept = inputs

    def dropped(x: Array, index: int) -> Array:
        return x if kept[index] is None else x * kept[index]

    x, layers = carry.feed, []
    for index, (output, cell) in enumerate(carry.layers):
        gates = dot(f"cell_{index}", jnp.concatenate([dropped(x, index) if index else x, output], axis=-1))
        layers.append(lstm(gates + vectors[f"bias_{index}"] + (0 if index else embedded), cell))
        x = layers[-1][0]
    attention = {name: masked_softmax(dot(f"{name}_keys", x), mask) for name, mask in masks.items()}
    found = {name: dot(f"{name}_values", weights) for name, weights in attention.items()}
    merged = combine(combiner, dot, vectors, found["context"], found["source"], x) if combiner else found["source"]
    feed = jnp.tanh(dot("attentional", jnp.concatenate([merged, x], axis=-1)))
    return DecoderCarry(layers, dropped(feed, 0)), attention
