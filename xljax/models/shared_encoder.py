"""One encoder on frozen cross-lingual word vectors, and a decoder for each language (Artetxe et al. 2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from xljax.data.symbols import FIRST_TAG, FIRST_WORD, RARE_WORD
from xljax.decoding.beam import DecoderState
from xljax.models.layers import Linear, Noise, Tokens, as_packed, previous_tokens, uniform
from xljax.models.lstm import LstmDecoder, LstmEncoder, Reading, summary
from xljax.models.recurrent import LOGIT_GAIN, Memories


class WordDecoder(nn.Module):
    """One language's own embeddings, LSTM and output layer."""

    vocabulary: int
    dim: int
    width: int
    layers: int
    dropout: float
    dtype: DTypeLike

    def setup(self) -> None:
        self.embedding = self.param("embedding", uniform(self.dim**-0.5), (self.vocabulary, self.dim))
        self.lstm = LstmDecoder(self.width, self.layers, None, self.dropout, self.dtype)
        self.output = Linear(self.vocabulary, self.dtype, gain=1 / LOGIT_GAIN)

    def embed(self, tokens: Array) -> Array:
        return jnp.asarray(self.embedding)[tokens] * self.dim**0.5

    def logits(self, x: Array) -> Array:
        return self.output(LOGIT_GAIN * x)


class SharedEncoder(nn.Module):
    """Each of the two languages has its own ids. A row starts with the tag of its language, which only picks vectors.

    The "vectors" weights, [language, id, dim], are the caller's to set, at unit length. They get no gradient.

    Attributes:
        target: The language to write, 0 or 1. Only its decoder's weights are made or read.
        dropout: Between layers, and on the attentional output.
        dtype: The type of the operands in matrix products. Weights and activations stay float32.
    """

    vocabulary: int
    target: int = 0
    dim: int = 300
    width: int = 600
    encoder_layers: int = 2
    decoder_layers: int = 2
    dropout: float = 0.3
    dtype: DTypeLike = jnp.float32

    @property
    def idle(self) -> str:
        """The weights that it has no use for."""
        return f"decoder_{1 - self.target}"

    def setup(self) -> None:
        self.vectors = self.param("vectors", nn.initializers.zeros, (2, self.vocabulary, self.dim))
        self.symbols = self.param("symbols", uniform(self.dim**-0.5), (FIRST_WORD, self.dim))
        self.encoder = LstmEncoder(self.width, self.encoder_layers, self.dropout, self.dtype)
        sizes = self.vocabulary, self.dim, self.width, self.decoder_layers
        self.decoder = WordDecoder(*sizes, self.dropout, self.dtype, name=f"decoder_{self.target}")

    def __call__(
        self, source: Tokens, target: Tokens, bert: None = None, context: None = None, *, train: bool = False
    ) -> Float[Array, "batch target vocabulary"]:
        """The logits for each target word, given those before it. `train` needs a "dropout" key."""
        target, noise = as_packed(target), Noise(self.make_rng("dropout") if train else None)
        reading, lstm = self._read(source, noise), self.decoder.lstm
        x = self.decoder.embed(previous_tokens(target))
        return self.decoder.logits(lstm(x, target, lstm.remember(reading), lstm.start(reading, target.segments), noise))

    def encode(self, source: Tokens, bert: None = None, context: None = None) -> Memories:
        reading, lstm = self._read(source, Noise(None)), self.decoder.lstm
        return Memories(lstm.remember(reading), lstm.start(reading, jnp.ones((len(reading.segments), 1))))

    def summarise(self, source: Tokens, bert: None = None, context: None = None) -> Float[Array, "batch width"]:
        return summary(self._read(source, Noise(None)))

    def init_state(self, memories: Memories, beam: int, length: int) -> DecoderState:
        return memories.for_search(beam)

    def step(
        self, memories: Memories, state: DecoderState, previous: Int[Array, "batch beam"], position: Array
    ) -> tuple[Float[Array, "batch beam vocabulary"], DecoderState]:
        carry = self.decoder.lstm.step(self.decoder.embed(previous), memories.attended, state.beams)
        return self.decoder.logits(carry.feed), DecoderState(carry)

    @nn.nowrap
    def _read(self, source: Tokens, noise: Noise) -> Reading:
        tokens, segments, _ = as_packed(source)
        words = jax.lax.stop_gradient(self.vectors)[jnp.clip(tokens[:, :1] - FIRST_TAG, 0, 1), tokens]
        # Both tags look alike, so that nothing but its words tells the encoder the language.
        symbols = jnp.asarray(self.symbols)[jnp.where(tokens < RARE_WORD, jnp.minimum(tokens, FIRST_TAG), RARE_WORD)]
        x = jnp.where(tokens[..., None] < FIRST_WORD, symbols, words)
        return self.encoder(x * self.dim**0.5, segments, noise)
