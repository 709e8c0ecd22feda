"""Whether two languages have met in an encoder, from its vectors for sentences and their translations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from xljax.embeddings.linear import principal_axes, product, unit

FEWEST_PAIRS = 4
_RIDGE = 0.1  # of the mean variance


class Latent(NamedTuple):
    points: np.ndarray  # [language, pair, 2], on the first two principal components of both languages together
    variance: list[float]  # the share that each of those explains
    figures: dict[str, float]


def analyse(x: Float[np.ndarray, "pairs width"], y: Float[np.ndarray, "pairs width"]) -> Latent:
    """`docs/unsupervised.md` defines the figures."""
    points, variance, figures = jax.device_get(_analyse(jnp.stack([x, y])))
    return Latent(points, variance.tolist(), {name: float(value) for name, value in figures.items()})


@jax.jit
def _analyse(sides: Float[Array, "2 pairs width"]) -> tuple[Array, Array, dict[str, Array]]:
    centred = sides - sides.mean(axis=(0, 1))
    values, axes = principal_axes(centred.reshape(-1, sides.shape[-1]))
    points = product(centred, axes[:, :2])
    figures = {
        "nearest_is_translation": _found(sides),
        "nearest_is_translation_centred": _found(sides - sides.mean(axis=1, keepdims=True)),
        "language_probe": (_probe(sides[:, ::2], sides[:, 1::2]) + _probe(sides[:, 1::2], sides[:, ::2])) / 2,
        "language_variance": _between(centred),
        "language_in_first_component": _between(points[..., :1]),
    }
    return points, _share(values[:2] ** 2, jnp.sum(values**2)), figures


def _share(part: Array, whole: Array) -> Array:
    return part / jnp.maximum(whole, 1e-30)


def _between(centred: Array) -> Array:
    """The share of the variance that lies between the languages' means."""
    return _share(jnp.mean(centred.mean(axis=1) ** 2), jnp.mean(centred**2))


def _found(sides: Array) -> Array:
    cosines = product(unit(sides[0]), unit(sides[1]).T)
    return jnp.mean(jnp.stack([cosines.argmax(axis=axis) for axis in (0, 1)]) == jnp.arange(len(cosines)))


def _probe(known: Array, unseen: Array) -> Array:
    """The accuracy of a ridge classifier. A sentence and its translation are on the same side of the split."""
    mean, labels = known.mean(axis=(0, 1)), jnp.array([[-1.0], [1.0]])
    rows = (known - mean).reshape(-1, len(mean))
    scatter = product(rows.T, rows)
    ridge = (_RIDGE * jnp.trace(scatter) / len(mean) + 1e-30) * jnp.eye(len(mean))
    weights = jnp.linalg.solve(scatter + ridge, ((known - mean) * labels[..., None]).sum(axis=(0, 1)))
    return jnp.mean((product(unseen - mean, weights) > 0) == (labels > 0))
