"""The attentional LSTM encoder-decoder, with or without an encoder for the context."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from xljax.decoding.beam import DecoderState
from xljax.models.combiners import COMBINERS, ContextKind, require_context
from xljax.models.layers import Noise, Tokens, as_packed, previous_tokens, uniform
from xljax.models.lstm import Attended, DecoderCarry, LstmDecoder, LstmEncoder, Reading, summary
from xljax.runtime.matmul import matmul

# Without it the output's tanh must saturate to give sharp probabilities, and learning is slow.
LOGIT_GAIN = 4.0


class Memories(NamedTuple):
    attended: dict[str, Attended]
    start: DecoderCarry

    def for_search(self, beam: int) -> DecoderState:
        return DecoderState(jax.tree.map(lambda array: array.repeat(beam, axis=1), self.start))


class Recurrent(nn.Module):
    """Luong et al. 2015. One embedding table serves the source, the target and the output.

    Attributes:
        outputs: The model can write only the ids below this; None for all of them.
        context: With "concat", "gate" or "hierarchical", a second encoder reads the `context` argument.
            With "single", earlier sentences are part of the source.
        dropout: Between layers, and on the attentional output.
        dtype: The type of the operands in matrix products. Weights and activations stay float32.
    """

    vocabulary: int
    outputs: int | None = None
    width: int = 500
    encoder_layers: int = 2
    decoder_layers: int = 2
    context: ContextKind = "none"
    context_layers: int = 2
    dropout: float = 0.3
    embedding_dropout: float = 0.0
    word_dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        combiner = self.context if self.context in COMBINERS else None
        self.embedding = self.param("embedding", uniform(self.width**-0.5), (self.vocabulary, self.width))
        self.encoder = LstmEncoder(self.width, self.encoder_layers, self.dropout, self.dtype)
        self.context_encoder = LstmEncoder(self.width, self.context_layers, self.dropout, self.dtype)
        self.decoder = LstmDecoder(self.width, self.decoder_layers, combiner, self.dropout, self.dtype)

    def __call__(
        self, source: Tokens, target: Tokens, bert: None = None, context: Tokens | None = None, *, train: bool = False
    ) -> Float[Array, "batch target outputs"]:
        """The logits for each target token, given those before it. `train` needs a "dropout" key."""
        target, noise = as_packed(target), Noise(self.make_rng("dropout") if train else None)
        reading, attended = self._read(source, context, noise)
        x = self._embed(previous_tokens(target), noise)
        return self._logits(self.decoder(x, target, attended, self.decoder.start(reading, target.segments), noise))

    def encode(self, source: Tokens, bert: None = None, context: Tokens | None = None) -> Memories:
        reading, attended = self._read(source, context, Noise(None))
        return Memories(attended, self.decoder.start(reading, jnp.ones((len(reading.segments), 1))))

    def summarise(
        self, source: Tokens, bert: None = None, context: Tokens | None = None
    ) -> Float[Array, "batch width"]:
        return summary(self._read(source, context, Noise(None))[0])

    def init_state(self, memories: Memories, beam: int, length: int) -> DecoderState:
        return memories.for_search(beam)

    def step(
        self, memories: Memories, state: DecoderState, previous: Int[Array, "batch beam"], position: Array
    ) -> tuple[Float[Array, "batch beam outputs"], DecoderState]:
        carry = self.decoder.step(self._embed(previous, Noise(None)), memories.attended, state.beams)
        return self._logits(carry.feed), DecoderState(carry)

    @nn.nowrap
    def _read(self, source: Tokens, context: Tokens | None, noise: Noise) -> tuple[Reading, dict[str, Attended]]:
        require_context(self.context, context)

        def read(encoder: LstmEncoder, tokens: Tokens) -> Reading:
            packed = as_packed(tokens)
            return encoder(self._embed(packed.tokens, noise), packed.segments, noise)

        reading = read(self.encoder, source)
        return reading, self.decoder.remember(reading, None if context is None else read(self.context_encoder, context))

    @nn.nowrap
    def _embed(self, tokens: Array, noise: Noise) -> Array:
        x = noise.drop_vectors(jnp.asarray(self.embedding)[tokens] * self.width**0.5, self.word_dropout)
        return noise.dropout(x, self.embedding_dropout)

    @nn.nowrap
    def _logits(self, x: Array) -> Array:
        return matmul(LOGIT_GAIN * x, self.embedding[: self.outputs], self.dtype, transpose=True)
