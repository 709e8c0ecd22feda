"""The task of supervised translation: label-smoothed cross-entropy on packed batches."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from xljax.data.batch import Batch
from xljax.runtime.sharding import gathered
from xljax.training.optimizers import rate_factor
from xljax.training.program import OPTIMIZER_SCOPE


class TrainState(NamedTuple):
    step: Array
    total_steps: Array  # an array, so that a time budget can settle it without a second compilation
    params: Any
    optimizer: Any
    average: Any  # None if weights aren't averaged


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def surprisal(logits: Float[Array, "*batch words"], labels: Int[Array, "*batch"], smoothing: float) -> Array:
    """The labels' negative log-likelihood, with the gradient of the label-smoothed loss.

    The smoothed value itself is of no use, and would take another pass over the logits.
    """
    return _surprisal_forward(logits, labels, smoothing)[0]


def _surprisal_forward(logits: Array, labels: Array, smoothing: float) -> tuple[Array, tuple[Array, ...]]:
    normaliser = jax.nn.logsumexp(logits, axis=-1)
    chosen = jnp.take_along_axis(logits, labels[..., None], axis=-1, mode="clip")[..., 0]
    return normaliser - chosen, (logits, labels, normaliser)


def _surprisal_backward(smoothing: float, saved: tuple[Array, ...], grad: Array) -> tuple[Array, None]:
    logits, labels, normaliser = saved
    wanted = (1 - smoothing) * jax.nn.one_hot(labels, logits.shape[-1]) + smoothing / logits.shape[-1]
    return (jnp.exp(logits - normaliser[..., None]) - wanted) * grad[..., None], None


surprisal.defvjp(_surprisal_forward, _surprisal_backward)


def loss_sums(
    model: nn.Module, params: Any, batch: Batch, key: Array | None = None, smoothing: float = 0
) -> dict[str, Array]:
    """The summed loss, and the tokens that it covers. A key turns dropout on."""
    rngs = {} if key is None else {"dropout": key}
    logits: Any = model.apply({"params": params}, *batch, train=key is not None, rngs=rngs)
    # A dev reference can hold a piece that no training target has.
    counted = (batch.target.segments > 0) & (batch.target.tokens < logits.shape[-1])
    return {"loss": jnp.sum(surprisal(logits, batch.target.tokens, smoothing) * counted), "tokens": counted.sum()}


@dataclasses.dataclass(frozen=True)
class TranslationTask:
    model: nn.Module
    optimizer: optax.GradientTransformation
    schedule: str = "linear"
    warmup: int = 50
    label_smoothing: float = 0.1
    accumulate: int = 1
    average: float = 0.0

    def init(self, key: Array, batch: Batch) -> TrainState:
        return self.starting_from(self.model.init(key, *batch)["params"])

    def starting_from(self, params: Any) -> TrainState:
        never = jnp.int32(2**31 - 1)
        return TrainState(jnp.int32(0), never, params, self.optimizer.init(params), params if self.average else None)

    def step(self, state: TrainState, batch: Batch, key: Array) -> tuple[TrainState, dict[str, Array]]:
        grads, sums = self._gradient(gathered(state.params), batch, key)
        grads = jax.tree.map(lambda grad: grad / jnp.maximum(sums["tokens"], 1), grads)
        with jax.named_scope(OPTIMIZER_SCOPE):
            updates, optimizer = self.optimizer.update(grads, state.optimizer, state.params)
        factor = rate_factor(self.schedule, state.step, self.warmup, state.total_steps)
        params = jax.tree.map(lambda weight, update: weight + factor * update, state.params, updates)
        average = None
        if self.average:
            # A short memory at first, so that the initial weights fade quickly.
            decay = jnp.minimum(self.average, state.step / (state.step + 20))
            average = jax.tree.map(lambda old, new: old + (1 - decay) * (new - old), state.average, params)
        return TrainState(state.step + 1, state.total_steps, params, optimizer, average), sums

    def weights(self, state: TrainState) -> Any:
        return state.average if self.average else state.params

    def _gradient(self, params: Any, batch: Batch, key: Array) -> tuple[Any, dict[str, Array]]:
        @functools.partial(jax.grad, has_aux=True)
        def gradient(params: Any, part: Batch, key: Array) -> tuple[Array, dict[str, Array]]:
            sums = loss_sums(self.model, params, part, key, self.label_smoothing)
            return sums["loss"], sums

        if self.accumulate == 1:
            return gradient(params, batch, key)

        def interleaved(array: Array) -> Array:
            # Every part takes rows from every device, so none has to move.
            padded = jnp.pad(array, [(0, -len(array) % self.accumulate)] + [(0, 0)] * (array.ndim - 1))
            return padded.reshape(-1, self.accumulate, *array.shape[1:]).swapaxes(0, 1)

        def add_part(total: Any, part: tuple[Batch, Array]) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, total, gradient(params, *part)), None

        zero = jax.tree.map(jnp.zeros_like, params), {"loss": jnp.float32(0), "tokens": jnp.int32(0)}
        parts = jax.tree.map(interleaved, batch), jax.random.split(key, self.accumulate)
        return jax.lax.scan(add_part, zero, parts)[0]
