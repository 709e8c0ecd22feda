"""A task's two functions, laid out on a mesh and traced. The mesh may be abstract, since nothing here runs."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params
from jax.sharding import AbstractMesh, Mesh

from xljax.runtime.mesh import make_mesh
from xljax.runtime.rows import abstract_rows, by_rows
from xljax.runtime.sharding import replicated, shardings, size_in_bytes

OPTIMIZER_SCOPE = "optimizer"
_NUMBER = jax.ShapeDtypeStruct((), jnp.int32)


class Task(Protocol):
    def init(self, key: jax.Array, batch: Any) -> Any:
        """The first state. The batch gives only shapes."""

    def step(self, state: Any, batch: Any, key: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
        """The next state, and sums over the batch that include "loss" and "tokens"."""

    def weights(self, state: Any) -> Any:
        """What is evaluated and kept."""


class Program:
    def __init__(self, task: Task, prototypes: Sequence[Any], choose_mesh: Callable[[float], Any] = make_mesh) -> None:
        """`choose_mesh` is given the size of the state, in bytes."""

        def init(seed: jax.Array) -> Any:
            return task.init(_keys(seed)[0], jax.tree.map(jnp.zeros_like, prototypes[0]))

        shapes = jax.jit(init).eval_shape(_NUMBER)
        self.task, self._init = task, init
        self.mesh: Mesh | AbstractMesh = choose_mesh(size_in_bytes(shapes))
        self.shardings = shardings(self.mesh, shapes)
        self.state = jax.tree.map(
            lambda leaf, sharding: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
            shapes,
            self.shardings,
        )
        self.batches = [abstract_rows(self.mesh, batch) for batch in prototypes]

    def init(self) -> jax.stages.Traced:
        """Of the seed."""
        return jax.jit(self._init, out_shardings=self.shardings).trace(_NUMBER)

    def step(self, batch: Any) -> jax.stages.Traced:
        """Of the state, which is donated, a batch like this one of `batches`, the seed and the step's number."""
        whole = replicated(self.mesh)

        def step(state: Any, batch: Any, seed: jax.Array, number: jax.Array) -> Any:
            with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
                return self.task.step(state, batch, jax.random.fold_in(_keys(seed)[1], number))

        inputs, outputs = (self.shardings, by_rows(self.mesh), whole, whole), (self.shardings, whole)
        jitted = jax.jit(step, in_shardings=inputs, out_shardings=outputs, donate_argnums=0)
        return jitted.trace(self.state, batch, _NUMBER, _NUMBER)


def positions(batch: Any) -> int:
    """How often a loop of unknown length is taken to run: a search, which writes about as much as it reads."""
    return max((leaf.shape[1] for leaf in jax.tree.leaves(batch) if leaf.ndim == 2), default=1)


def model_flops(jaxpr: Any, turns: int = 1) -> float:
    """Those of the matrix products outside the optimiser. An outermost `while` counts `turns` times."""
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if OPTIMIZER_SCOPE in str(equation.source_info.name_stack):
            continue
        if name == "dot_general":
            (summed, _), _ = params["dimension_numbers"]
            left, result = equation.invars[0].aval.shape, equation.outvars[0].aval.shape
            total += 2 * math.prod(result) * math.prod(left[axis] for axis in summed)
        inner = [model_flops(part, 1 if name == "while" else turns) for part in jaxprs_in_params(params)]
        repeats = turns if name == "while" else params["length"] if name == "scan" else 1
        total += max(inner) if name == "cond" else repeats * sum(inner)
    return total


def _keys(seed: jax.Array) -> jax.Array:
    return jax.random.split(jax.random.key(seed))
