"""Runs a task's step: compiled for each batch shape, donated, and sharded over the mesh."""

import functools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, cast

import jax
import numpy as np
from jax.sharding import Mesh

from xljax.runtime import hosts
from xljax.runtime.rows import Load, load_rows, shard_rows
from xljax.runtime.sharding import place, to_host
from xljax.training.program import Program, Task, model_flops, positions


class Batches(Protocol):
    def __call__(self, step: int, load: Load) -> Any:
        """Arrays that were made through `load`, or else whole ones."""

    def prototypes(self) -> list[Any]:
        """A batch of each shape."""


Steps = dict[str, tuple[Task, Batches]]  # what a run trains, by name


class Stepper:
    def __init__(self, task: Task, batches: Batches, seed: int) -> None:
        program = Program(task, batches.prototypes())
        self.task, self.batches, self._seed = task, batches, np.int32(seed)
        self.mesh, self.abstract_state = cast(Mesh, program.mesh), program.state
        self.flops = 0.0  # the model's, in all the steps so far
        # Compiling releases the interpreter, so one function compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            compiling_init, compiling = pool.submit(program.init().lower().compile), {}
            for batch in program.batches:
                traced = program.step(batch)
                compiled = pool.submit(traced.lower().compile)
                compiling[_shapes(batch)] = compiled, model_flops(traced.jaxpr.jaxpr, positions(batch))
        self._init = compiling_init.result()
        self._steps = {shapes: (future.result(), flops) for shapes, (future, flops) in compiling.items()}
        hosts.meet()  # one may have compiled while another read its cache, and a first collective waits only so long

    def init(self) -> Any:
        return self._init(self._seed)

    def placed(self, state: Any) -> Any:
        """A state that the step can take. Parts of it may be NumPy arrays, the same on every host, which are copied."""

        def on_mesh(leaf: Any, like: jax.ShapeDtypeStruct) -> jax.Array:
            if isinstance(leaf, jax.Array) and leaf.sharding.is_equivalent_to(like.sharding, leaf.ndim):
                return leaf
            return place(np.array(to_host(leaf), like.dtype), like.sharding)

        return jax.tree.map(on_mesh, state, self.abstract_state)

    def __call__(self, state: Any, number: int) -> tuple[Any, dict[str, jax.Array]]:
        """Starts step `number`, counted from 0, and returns without waiting for it."""
        return self._start(state, self.batches(number, functools.partial(load_rows, self.mesh)), number)

    def rehearse(self, state: Any, batches: Sequence[Any]) -> float:
        """The seconds that a step takes on these batches, after the first. `state` is left as it is."""
        copy, _ = jax.block_until_ready(self._start(self.placed(to_host(state)), batches[0], 0))
        began = time.monotonic()
        for batch in batches[1:]:
            copy, _ = jax.block_until_ready(self._start(copy, batch, 0))
        return (time.monotonic() - began) / len(batches[1:])

    def _start(self, state: Any, batch: Any, number: int) -> tuple[Any, dict[str, jax.Array]]:
        batch = shard_rows(self.mesh, batch)
        step, flops = self._steps[_shapes(batch)]
        self.flops += flops
        return step(state, batch, self._seed, np.int32(number))


def _shapes(batch: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(leaf.shape for leaf in jax.tree.leaves(batch))
