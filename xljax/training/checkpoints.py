"""Orbax checkpoints. Each host writes its own shards while training goes on, and the last is kept until then."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etils import epath

from xljax.runtime import hosts
from xljax.runtime.run_folder import CHECKPOINTS
from xljax.runtime.workspace import publish, stored


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self._folder = epath.Path(stored(run / CHECKPOINTS).removeprefix("file://"))
        self._pending = False

    @functools.cached_property
    def _manager(self) -> Any:
        options = _orbax().CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        return _orbax().CheckpointManager(self._folder, options=options)

    @property
    def step(self) -> int | None:
        self.close()
        return self._manager.latest_step() if hosts.once(self._folder.exists) else None

    def save(self, step: int, arrays: Any, notes: dict[str, Any]) -> None:
        """Returns once the arrays have left the devices."""
        self.close()
        # A checkpoint is of no use without the config and the tokenizer that it was made with.
        hosts.once(publish)
        args = _orbax().args
        parts = args.Composite(arrays=args.StandardSave(arrays), notes=args.JsonSave(notes))
        with self._writing():
            self._pending = self._manager.save(step, args=parts, force=True)

    def close(self) -> None:
        """Waits until the last save is whole."""
        if self._pending:
            self._pending = False
            with self._writing():
                self._manager.wait_until_finished()

    def restore(self, like: Any) -> tuple[Any, dict[str, Any]]:
        """The latest checkpoint, with the shapes and shardings of `like`, whatever mesh wrote it."""
        args = _orbax().args
        # Not strict, since a table's padding depends on the count of devices.
        parts = args.Composite(arrays=args.StandardRestore(like, strict=False), notes=args.JsonRestore())
        restored = self._manager.restore(self.step, args=parts)
        return restored["arrays"], restored["notes"]

    def remove(self) -> None:
        """Once what they were for is in the folder."""
        if hosts.is_first():
            publish()
            self._folder.rmtree(missing_ok=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(f"could not write a checkpoint to {self._folder}: {str(error)[:200]}") from error


def _orbax() -> Any:
    # It is slow to import, and a short run never needs it.
    import orbax.checkpoint

    return orbax.checkpoint
