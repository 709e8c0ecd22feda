"""Optimisers at their peak rate, and the schedules that scale them."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from xljax.runtime.matmul import matmul
from xljax.runtime.sharding import whole

HOLD = 0.4  # the share of a linear schedule that passes before the rate starts to fall

# Four odd quintics, each the minimax fit to 1 on the range that the one before leaves (Amsel et al. 2025).
# Together they take [0.005, 1] to within 0.1 of 1, in a step fewer than Muon's own five.
_POLYNOMIALS = (
    (7.2994, -20.1711, 14.4541),
    (4.0972, -3.5673, 0.8054),
    (3.3039, -2.6098, 0.5712),
    (2.2107, -1.5668, 0.3965),
)


def orthogonalise(matrix: Float[Array, "inputs outputs"], dtype: DTypeLike) -> Float[Array, "inputs outputs"]:
    """Brings the singular values near 1, and keeps the singular vectors."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = whole(matrix.T if tall else matrix)
    x /= 1.02 * jnp.linalg.norm(x) + 1e-12
    for a, b, c in _POLYNOMIALS:
        gram = matmul(x, x, dtype, transpose=True)
        x = whole(a * x + matmul(b * gram + c * matmul(gram, gram, dtype), x, dtype))
    return x.T if tall else x


def adam(rate: float, weight_decay: float) -> optax.GradientTransformation:
    def matrices(params: Any) -> Any:
        return jax.tree.map(lambda weight: weight.ndim == 2, params)

    return optax.adamw(rate, b1=0.9, b2=0.98, eps=1e-9, weight_decay=weight_decay, mask=matrices)


def muon(rate: float, weight_decay: float, dtype: DTypeLike) -> optax.GradientTransformation:
    """Muon (Jordan et al. 2024) for the kernels, and AdamW at half the rate for embeddings and gains."""

    def direction(momentum: Array, _: Any) -> Array:
        return orthogonalise(momentum, dtype) * max(1, momentum.shape[1] / momentum.shape[0]) ** 0.5

    def labels(params: Any) -> Any:
        return jax.tree.map_with_path(lambda path, _: "muon" if path[-1].key == "kernel" else "adam", params)

    kernels = optax.chain(
        optax.trace(0.9, nesterov=True),
        optax.stateless_with_tree_map(direction),
        optax.add_decayed_weights(weight_decay),
        optax.scale(-rate),
    )
    return optax.partition({"muon": kernels, "adam": adam(rate / 2, weight_decay)}, labels)


def except_for(name: str, optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Leaves the weights under `name` as they are, and keeps no state for them."""
    return optax.partition(
        {"frozen": optax.set_to_zero(), "learnt": optimizer},
        lambda params: {key: "frozen" if key == name else "learnt" for key in params},
    )


def halvable(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Keeps a factor on the rate in the state, where a checkpoint saves it and `halved` can change it."""
    factor = optax.GradientTransformation(
        lambda _: jnp.float32(1), lambda updates, state, _=None: (optax.tree.scale(state, updates), state)
    )
    return optax.chain(optimizer, factor)


def halved(state: Any) -> Any:
    return state[0], state[1] / 2


def rate_factor(schedule: str, step: Array, warmup: int, total: Array) -> Array:
    """The share of the peak rate at `step`, counted from 0."""
    rising = (step + 1) / max(warmup, 1)
    if schedule == "inverse_sqrt":
        return jnp.minimum(rising, rising**-0.5)
    if schedule in ("halving", "constant"):
        return jnp.minimum(rising, 1)
    return jnp.minimum(jnp.minimum(rising, 1), (1 - step / total) / (1 - HOLD))
