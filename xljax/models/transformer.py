"""The Transformer encoder-decoder, with or without BERT and earlier sentences."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from xljax.data.batch import BertStates, Packed
from xljax.data.symbols import SEPARATOR
from xljax.decoding.beam import DecoderState
from xljax.models.attention import Cache, Heads, attend, same_sentence
from xljax.models.combiners import COMBINERS, ContextKind, require_context
from xljax.models.fusion import BertEmbedding
from xljax.models.layers import Noise, Tokens, as_packed, position_waves, previous_tokens, rms_norm, uniform
from xljax.models.transformer_layer import Layer, LayerShape, Memory, View
from xljax.runtime.matmul import matmul

_LEXICAL_SHORTCUT = 0.7
_DISTANCES = 8  # sentences further back than this share an embedding


class Memories(NamedTuple):
    """What one decoder layer attends to."""

    encoder: Memory
    bert: Memory | None
    context: Memory | None


class Transformer(nn.Module):
    """One embedding table serves the source, the target and the output.

    Attributes:
        outputs: The model can write only the ids below this; None for all of them.
        style: "classic" is Vaswani et al. 2017: post-norm, biases, sinusoidal positions, ReLU. "modern" is
            pre-norm with rotary positions, normalised queries and keys, squared ReLU, a short convolution in
            each layer, and a shortcut from the source embeddings to the encoder's output.
        fusion: "attention" is Zhu et al. 2020, where every layer also attends to BERT, with `drop_net`.
            "embedding" adds BERT's states to the source embeddings.
        context: With "single", earlier sentences are part of the source. With "concat", "gate" or "hierarchical",
            an encoder of `context_layers` reads the `context` argument, and every decoder layer attends to it.
            Either way, each earlier token is told how many sentences back it is.
        dtype: The type of the operands in matrix products. Weights and activations stay float32.
    """

    vocabulary: int
    outputs: int | None = None
    width: int = 256
    ffn: int = 768
    heads: int = 4
    encoder_layers: int = 4
    decoder_layers: int = 3
    style: Literal["modern", "classic"] = "modern"
    fusion: Literal["none", "embedding", "attention"] = "none"
    dropout: float = 0.1
    embedding_dropout: float = 0.1
    word_dropout: float = 0.0
    drop_net: float = 0.5
    dtype: DTypeLike = jnp.float32
    context: ContextKind = "none"
    context_layers: int = 1

    def setup(self) -> None:
        self.classic = self.style == "classic"
        shape = LayerShape(
            self.width, self.ffn, self.heads, self.classic, self.dropout, self.drop_net, self.dtype, self.context
        )
        self.embedding = self.param("embedding", uniform(self.width**-0.5), (self.vocabulary, self.width))
        self.bert_embedding = BertEmbedding(self.width, self.embedding_dropout, self.dtype)
        self.encoder = [Layer(shape, decoder=False) for _ in range(self.encoder_layers)]
        self.decoder = [Layer(shape, decoder=True) for _ in range(self.decoder_layers)]
        if self.context in COMBINERS:
            self.context_encoder = [Layer(shape, decoder=False) for _ in range(self.context_layers)]
        if self.context != "none":
            self.distance_embedding = self.param(
                "distance_embedding", uniform(self.width**-0.5), (_DISTANCES, self.width)
            )
        if not self.classic:
            self.output_gain = self.param("output_gain", nn.initializers.ones, (self.width,))

    def __call__(
        self,
        source: Tokens,
        target: Tokens,
        bert: BertStates | None = None,
        context: Tokens | None = None,
        *,
        train: bool = False,
    ) -> Float[Array, "batch target outputs"]:
        """The logits for each target token, given those before it. `train` needs a "dropout" key."""
        target = as_packed(target)
        memories, noise = self.encode(source, bert, context, train=train), self._noise(train)
        x = noise.dropout(self._embed(previous_tokens(target), target.positions, noise), self.embedding_dropout)
        view = self._whole_view(target, causal=True)
        for layer, memory in zip(self.decoder, memories, strict=True):
            x = layer(x, view, noise, *memory)
        return matmul(self._final(x), self.embedding[: self.outputs], self.dtype, transpose=True)

    def encode(
        self, source: Tokens, bert: BertStates | None = None, context: Tokens | None = None, *, train: bool = False
    ) -> list[Memories]:
        if (bert is None) != (self.fusion == "none"):
            raise ValueError(f"fusion={self.fusion!r} {'needs' if bert is None else 'takes no'} BERT states")
        require_context(self.context, context)
        source, noise = as_packed(source), self._noise(train)
        x = self._read(self.encoder, source, bert, noise)
        memories = [
            Memories(layer.to_encoder.remember(x, source.segments), self._bert_memory(layer, bert), None)
            for layer in self.decoder
        ]
        if context is None:
            return memories
        context = as_packed(context)
        x = self._read(self.context_encoder, context, None, noise)
        return [
            memory._replace(context=layer.to_context.remember(x, context.segments))
            for layer, memory in zip(self.decoder, memories, strict=True)
        ]

    def summarise(
        self, source: Tokens, bert: BertStates | None = None, context: Tokens | None = None
    ) -> Float[Array, "batch width"]:
        """The mean of the encoder's output over each row's one sentence, less its tag."""
        source = as_packed(source)
        counted = ((source.segments > 0) & (source.positions > 0))[..., None]
        states = self._read(self.encoder, source, bert, Noise(None))
        return (states * counted).sum(axis=1) / jnp.maximum(counted.sum(axis=1), 1)

    def init_state(self, memories: list[Memories], beam: int, length: int) -> DecoderState:
        batch = memories[0].encoder.key.shape[0]
        caches = [Cache.empty(batch, beam, length, self.heads, self.width // self.heads) for _ in memories]
        inputs = [jnp.zeros((batch, beam, self.width)) for _ in memories]
        # XLA would otherwise cut and transpose the output layer at every position.
        table = jnp.asarray(self.embedding)[: self.outputs].T
        return DecoderState(beams=(caches[0].no_ancestry(), inputs), shared=(caches, table))

    def step(
        self, memories: list[Memories], state: DecoderState, previous: Int[Array, "batch beam"], position: Array
    ) -> tuple[Float[Array, "batch beam outputs"], DecoderState]:
        """One position of a search. Beams stand where positions do in training, so memories are never tiled."""
        (old_ancestry, old_inputs), (old_caches, table) = state.beams, state.shared
        ancestry = old_ancestry.at[:, :, position].set(jnp.arange(previous.shape[1]))
        inputs, caches = list(old_inputs), list(old_caches)
        positions, noise = jnp.full((1, 1), position), Noise(None)
        x = self._embed(previous, positions, noise)
        for index, layer in enumerate(self.decoder):

            def neighbours(h: Array, index: int = index) -> list[Array]:
                inputs[index] = h
                return [old_inputs[index]]

            def attend_to_cache(query: Heads, key: Heads, value: Heads, index: int = index) -> Array:
                caches[index] = caches[index].write(key, value, position, state.rows)
                return caches[index].attend(query, ancestry, position, state.rows)

            view = View(jnp.ones_like(previous), self._rotary_waves(positions), neighbours, attend_to_cache)
            x = layer(x, view, noise, *memories[index])
        return matmul(self._final(x), table, self.dtype), DecoderState((ancestry, inputs), (caches, table))

    @nn.nowrap
    def _read(self, layers: Sequence[Layer], tokens: Packed, bert: BertStates | None, noise: Noise) -> Array:
        x = self._embed(tokens.tokens, tokens.positions, noise)
        if bert is not None and self.fusion == "embedding":
            x += self.bert_embedding(bert, noise)
        if self.context == "single" or layers is not self.encoder:
            x += self._distances(tokens)
        x = embedded = noise.dropout(x, self.embedding_dropout)
        view = self._whole_view(tokens, causal=False)
        for layer in layers:
            x = layer(x, view, noise, bert=self._bert_memory(layer, bert))
        return x if self.classic else rms_norm(x) + _LEXICAL_SHORTCUT * rms_norm(embedded)

    @nn.nowrap
    def _bert_memory(self, layer: Layer, bert: BertStates | None) -> Memory | None:
        return layer.to_bert.remember(bert.states, bert.segments) if bert and self.fusion == "attention" else None

    @nn.nowrap
    def _distances(self, tokens: Packed) -> Array:
        """Zero in the sentence that is to be translated."""
        ahead = jnp.triu(same_sentence(tokens.segments, tokens.segments)) & (tokens.tokens == SEPARATOR)[:, None]
        back = jax.nn.one_hot(jnp.minimum(ahead.sum(axis=-1), _DISTANCES) - 1, _DISTANCES)
        return matmul(back, self.distance_embedding * self.width**0.5)

    @nn.nowrap
    def _whole_view(self, tokens: Packed, *, causal: bool) -> View:
        mask = same_sentence(tokens.segments, tokens.segments)
        mask = jnp.tril(mask) if causal else mask
        follows = ((tokens.positions > 0) & (tokens.segments > 0))[..., None]

        def neighbours(h: Array) -> list[Array]:
            before = jnp.roll(h, 1, axis=1) * follows
            return [before] if causal else [before, jnp.roll(h * follows, -1, axis=1)]

        return View(
            tokens.segments, self._rotary_waves(tokens.positions), neighbours, functools.partial(attend, mask=mask)
        )

    @nn.nowrap
    def _rotary_waves(self, positions: Array) -> tuple[Array, Array] | None:
        return None if self.classic else position_waves(positions, self.width // self.heads, 1000.0)

    @nn.nowrap
    def _noise(self, train: bool) -> Noise:
        return Noise(self.make_rng("dropout") if train else None)

    @nn.nowrap
    def _embed(self, tokens: Array, positions: Array, noise: Noise) -> Array:
        x = noise.drop_vectors(jnp.asarray(self.embedding)[tokens] * self.width**0.5, self.word_dropout)
        return x + jnp.concatenate(position_waves(positions, self.width, 10000.0), axis=-1) if self.classic else x

    @nn.nowrap
    def _final(self, x: Array) -> Array:
        return x if self.classic else rms_norm(x) * self.output_gain
