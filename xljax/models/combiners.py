"""The three ways to merge attention over the context with attention over the sentence (Bawden et al. 2018)."""

from collections.abc import Mapping
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from xljax.models.layers import Kernel, uniform
from xljax.models.recurrence import Dot

Vector = Float[Array, "batch len width"]
ContextKind = Literal["none", "single", "concat", "gate", "hierarchical"]

COMBINERS = ("concat", "gate", "hierarchical")


def require_context(kind: ContextKind, context: object) -> None:
    if (context is not None) != (kind in COMBINERS):
        raise ValueError(f"context={kind!r} {'needs' if context is None else 'takes no'} context tokens")


class CombinerWeights(nn.Module):
    """A combiner's matrices and vectors. They start by passing the sentence's attention through unchanged,
    so that a model which starts from a sentence-level one loses nothing."""

    kind: str
    width: int

    @nn.compact
    def __call__(self) -> tuple[dict[str, Array], dict[str, Array]]:
        width, random = self.width, uniform(self.width**-0.5)

        def identity(scale: float, inputs: int = width) -> tuple[int, nn.initializers.Initializer]:
            return inputs, lambda *_: scale * jnp.eye(inputs, width, width - inputs)

        starts = {
            "concat": {"merge": identity(1, 2 * width)},
            "gate": {"gate": identity(0, 2 * width), "gated_context": (width, random), "gated_sentence": identity(1)},
            "hierarchical": {
                **dict.fromkeys(("query", "context_key", "sentence_key"), (width, random)),
                "context_value": identity(0),
                "sentence_value": identity(2),
            },
        }[self.kind]
        matrices = {name: Kernel(inputs, width, start, name=name)() for name, (inputs, start) in starts.items()}
        vector = {"concat": "merge_bias", "gate": "gate_bias", "hierarchical": "energy"}[self.kind]
        return matrices, {vector: self.param(vector, nn.initializers.zeros, (width,))}


def combine(
    kind: str, dot: Dot, vectors: Mapping[str, Array], context: Vector, sentence: Vector, query: Vector
) -> Vector:
    both = jnp.concatenate([context, sentence], axis=-1)
    if kind == "concat":
        return dot("merge", both) + vectors["merge_bias"]
    if kind == "gate":
        share = jnp.tanh(dot("gate", both)) + vectors["gate_bias"]
        return share * dot("gated_context", context) + (1 - share) * dot("gated_sentence", sentence)
    asked = dot("query", query)
    gap = jnp.tanh(asked + dot("context_key", context)) - jnp.tanh(asked + dot("sentence_key", sentence))
    # A softmax over two energies is the sigmoid of their gap, in which the bias that they share cancels.
    share = jax.nn.sigmoid(jnp.sum(gap * vectors["energy"], axis=-1, keepdims=True))
    return share * dot("context_value", context) + (1 - share) * dot("sentence_value", sentence)
