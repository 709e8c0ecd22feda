"""Orbax checkpoints. A new one is whole before the last is removed."""

import functools
from pathlib import Path
from typing import Any

import jax
from jax.sharding import Sharding


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @functools.cached_property
    def _manager(self) -> Any:
        options = _orbax().CheckpointManagerOptions(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        return _orbax().CheckpointManager(self._folder, options=options)

    @property
    def step(self) -> int | None:
        return self._manager.latest_step() if self._folder.exists() else None

    def save(self, step: int, arrays: Any, notes: dict[str, Any]) -> None:
        args = _orbax().args
        parts = args.Composite(arrays=args.StandardSave(arrays), notes=args.JsonSave(notes))
        try:
            self._manager.save(step, args=parts, force=True)
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(f"could not write a checkpoint to {self._folder}: {str(error)[:200]}") from error

    def restore(self, like: Any, sharding: Sharding) -> tuple[Any, dict[str, Any]]:
        """The latest checkpoint, laid out as `sharding` says, whatever mesh wrote it."""
        args = _orbax().args
        target = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), like)
        parts = args.Composite(arrays=args.StandardRestore(target), notes=args.JsonRestore())
        restored = self._manager.restore(self.step, args=parts)
        return restored["arrays"], restored["notes"]


def _orbax() -> Any:
    # It is slow to import, and a short run never needs it.
    import orbax.checkpoint

    return orbax.checkpoint
