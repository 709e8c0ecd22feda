"""What a model makes of a sentence, or of a translation that it is given."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Float

from xljax.data.batch import Batch

_UNWRITABLE = -30.0  # for a piece that is past the output layer


@functools.partial(jax.jit, static_argnums=0)
def log_probabilities(model: nn.Module, params: Any, batch: Batch) -> Float[Array, "batch target"]:
    logits: Any = model.apply({"params": params}, *batch)
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), batch.target.tokens[..., None], -1, fill_value=_UNWRITABLE)
    return chosen[..., 0]


@functools.partial(jax.jit, static_argnums=0)
def attention(model: nn.Module, params: Any, batch: Batch) -> dict[str, Float[Array, "batch target read"]]:
    """The decoder's attention over the "source" and any "context", as a mean over its layers and heads."""
    _, state = model.apply({"params": params}, *batch, mutable="intermediates")
    found: dict[str, list[Array]] = {}
    for (*_, name), weights in flatten_dict(state["intermediates"]).items():
        found.setdefault(name, []).extend(weights)
    return {name: jnp.mean(jnp.stack(found[name]), axis=0) for name in ("source", "context") if name in found}


@functools.partial(jax.jit, static_argnums=0)
def summaries(model: nn.Module, params: Any, batch: Batch) -> Float[Array, "batch width"]:
    """The encoder's one vector for each row's sentence."""
    found: Any = model.apply({"params": params}, batch.source, batch.bert, batch.context, method="summarise")
    return found
