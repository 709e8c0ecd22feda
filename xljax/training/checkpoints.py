"""Orbax checkpoints. A new one is whole before the last is removed."""

from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
from jax.sharding import Sharding


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._manager = ocp.CheckpointManager(folder, options=options)

    @property
    def step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, arrays: Any, notes: dict[str, Any]) -> None:
        parts = ocp.args.Composite(arrays=ocp.args.StandardSave(arrays), notes=ocp.args.JsonSave(notes))
        try:
            self._manager.save(step, args=parts, force=True)
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(f"could not write a checkpoint to {self._manager.directory}: {str(error)[:200]}") from error

    def restore(self, like: Any, sharding: Sharding) -> tuple[Any, dict[str, Any]]:
        """The latest checkpoint, laid out as `sharding` says, whatever mesh wrote it."""
        target = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), like)
        parts = ocp.args.Composite(arrays=ocp.args.StandardRestore(target), notes=ocp.args.JsonRestore())
        restored = self._manager.restore(self.step, args=parts)
        return restored["arrays"], restored["notes"]
