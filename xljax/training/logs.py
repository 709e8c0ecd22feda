"""`metrics.jsonl` and TensorBoard events."""

import json
from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter

from xljax.runtime.files import write_bytes
from xljax.runtime.run_folder import EVENTS


class MetricsLog:
    def __init__(self, folder: Path, step: int) -> None:
        """Forgets what was logged after `step`, since those steps are about to run again."""
        self._path = folder / "metrics.jsonl"
        whole_lines = self._path.read_bytes().split(b"\n")[:-1] if self._path.exists() else []
        write_bytes(self._path, b"".join(line + b"\n" for line in whole_lines if json.loads(line)["step"] <= step))
        self._events = SummaryWriter(str(folder / EVENTS), purge_step=step + 1, flush_secs=30)

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        with self._path.open("a") as file:
            print(json.dumps({"step": step, **metrics}), file=file)
        for name, value in metrics.items():
            self._events.add_scalar(name, value, step)

    def close(self) -> None:
        self._events.close()
