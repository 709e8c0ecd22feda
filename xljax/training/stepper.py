"""Runs a task's step: compiled for each batch shape, donated, and sharded over the mesh."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import jax
import numpy as np
from jax.sharding import Mesh

from xljax.runtime.mesh import by_rows, replicated, shard_rows


class Task(Protocol):
    def init(self, key: jax.Array, batch: Any) -> Any: ...

    def step(self, state: Any, batch: Any, key: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
        """The next state, and sums over the batch that include "loss" and "tokens"."""

    def weights(self, state: Any) -> Any:
        """What is evaluated and kept."""


class Batches(Protocol):
    def __call__(self, step: int) -> Any: ...

    def prototypes(self) -> list[Any]:
        """A batch of each shape."""


class Stepper:
    def __init__(self, task: Task, batches: Batches, mesh: Mesh, seed: int) -> None:
        self.task, self.sharding = task, replicated(mesh)
        self.batches, self._mesh = batches, mesh
        prototypes = [shard_rows(mesh, batch) for batch in batches.prototypes()]
        self._init_key, self._key = jax.device_put(jax.random.split(jax.random.key(seed)), self.sharding)
        self._prototype = prototypes[0]

        def step(state: Any, batch: Any, key: jax.Array, number: jax.Array) -> Any:
            return task.step(state, batch, jax.random.fold_in(key, number))

        shardings = (self.sharding, by_rows(mesh), self.sharding, self.sharding)
        jitted = jax.jit(step, in_shardings=shardings, out_shardings=self.sharding, donate_argnums=0)
        # Compiling releases the interpreter, so one function compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            init = jax.jit(task.init, out_shardings=self.sharding).lower(self._init_key, self._prototype)
            compiling_init, self.abstract_state = pool.submit(init.compile), init.out_info
            compiling = {
                _shapes(batch): pool.submit(jitted.lower(self.abstract_state, batch, self._key, 0).compile)
                for batch in prototypes
            }
        self._init = compiling_init.result()
        self._steps = {shapes: future.result() for shapes, future in compiling.items()}

    def init(self) -> Any:
        return self._init(self._init_key, self._prototype)

    def __call__(self, state: Any, number: int) -> tuple[Any, dict[str, jax.Array]]:
        """Starts step `number`, counted from 0, and returns without waiting for it."""
        return self._start(state, self.batches(number), number)

    def rehearse(self, state: Any, batches: Sequence[Any]) -> float:
        """The seconds that a step takes on these batches, after the first. `state` is left as it is."""
        copy = jax.device_put(jax.tree.map(np.array, state), self.sharding)
        copy, _ = jax.block_until_ready(self._start(copy, batches[0], 0))
        began = time.monotonic()
        for batch in batches[1:]:
            copy, _ = jax.block_until_ready(self._start(copy, batch, 0))
        return (time.monotonic() - began) / len(batches[1:])

    def _start(self, state: Any, batch: Any, number: int) -> tuple[Any, dict[str, jax.Array]]:
        batch = shard_rows(self._mesh, batch)
        return self._steps[_shapes(batch)](state, batch, self._key, number)


def _shapes(batch: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(leaf.shape for leaf in jax.tree.leaves(batch))
