"""A convolutional text classifier over given word vectors (Kim 2014)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


class TextCnn(nn.Module):
    classes: int
    widths: tuple[int, ...] = (2, 3, 4, 5)
    filters: int = 8

    @nn.compact
    def __call__(
        self, vectors: Float[Array, "batch len dim"], real: Bool[Array, "batch len"]
    ) -> Float[Array, "batch classes"]:
        # One product serves every tap of every filter; a convolution is then a sum of its shifted columns.
        taps = nn.Dense(sum(self.widths) * self.filters, use_bias=False, name="taps")(vectors) * real[..., None]
        taps = jnp.pad(taps, [(0, 0), (0, max(self.widths)), (0, 0)])
        columns, length = iter(jnp.split(taps, sum(self.widths), axis=-1)), real.shape[1]
        windows = [jnp.asarray(sum(next(columns)[:, at : at + length] for at in range(w))) for w in self.widths]
        bias = self.param("bias", nn.initializers.zeros, (len(self.widths) * self.filters,))
        features = nn.relu(jnp.concatenate(windows, axis=-1) + bias) * real[..., None]
        return nn.Dense(self.classes, name="output")(features.max(axis=1))
