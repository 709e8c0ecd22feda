"""The one training loop: evaluation, the best weights, early stopping, checkpoints and preemption."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from xljax.errors import DivergedError, Preempted
from xljax.runtime import hosts
from xljax.runtime.hardware import peak_flops
from xljax.runtime.profiling import tracing
from xljax.runtime.progress import log, progress
from xljax.runtime.run_folder import EVENTS
from xljax.runtime.sharding import to_host
from xljax.training.checkpoints import Checkpoints
from xljax.training.interruptions import Alarm, deferred_signals
from xljax.training.logs import MetricsLog
from xljax.training.stepper import Stepper

_LOG_EVERY = 50
_CHECKPOINT_SECONDS = 300
_OVERDUE = 1  # an alarm that is below the number of any signal that is handled

# Some weights -> their merit, higher being better, or None if they must not be kept; and metrics.
Evaluate = Callable[[Any], tuple[float | None, dict[str, float]]]


@dataclasses.dataclass
class Record:
    """All that the loop remembers besides arrays. It is saved with each checkpoint."""

    step: int = 0
    best_step: int = 0
    best_merit: float | None = None
    evaluations_since_best: int = 0
    setbacks: int = 0  # all the evaluations that were no new best
    sums: dict[str, float] = dataclasses.field(default_factory=dict)  # since the last log line


class Loop:
    def __init__(
        self,
        stepper: Stepper,
        folder: Path,
        prepare: Callable[[Any], Any] = lambda state: state,
        watched: Collection[int] = (),
        watch: Callable[[int, Any], object] = lambda step, weights: None,
    ) -> None:
        """Resumes from the folder's checkpoint, or else starts from `prepare` of a new state.

        `watch` is shown the weights after each of the `watched` steps.
        """
        self._stepper, self._checkpoints = stepper, Checkpoints(folder)
        self._folder = folder
        self._watched, self._watch, self._watching_seconds = watched, watch, 0.0
        if self._checkpoints.step is None:
            self.state, self.record = stepper.placed(prepare(stepper.init())), Record()
            self.best = self._copy_of_weights()
        else:
            like = {"state": stepper.abstract_state, "best": stepper.task.weights(stepper.abstract_state)}
            arrays, notes = self._checkpoints.restore(like)
            self.state, self.best, self.record = arrays["state"], to_host(arrays["best"]), Record(**notes)
            log.info("Resuming from step %d", self.record.step)
        self._log = MetricsLog(folder, self.record.step)
        self._running: list[dict[str, jax.Array]] = []
        self._note = ""
        self._restart_clock()
        self._show()

    def pace(self, seconds: float, most_steps: int) -> float:
        """Trains for about `seconds`, and returns the seconds that a step takes."""
        self._advance()
        self._collect()

        def now() -> float:
            return time.monotonic() - self._watching_seconds

        began, first, alarm = now(), self.record.step, Alarm(self._stepper.mesh)
        with progress("Timing the first steps", round(seconds)) as report:
            while self.record.step == first or (self.record.step < most_steps and not alarm(now() - began >= seconds)):
                self._advance()
                report(int(now() - began), self._note)
        self._collect()
        return (now() - began) / (self.record.step - first)

    def run(
        self,
        steps: int,
        evaluate: Evaluate | None = None,
        on_best: Callable[[Any], object] = lambda weights: None,
        *,
        eval_every: int = 0,
        patience: int = 0,
        on_setback: Callable[[Any], Any] | None = None,
        title: str = "Training",
    ) -> None:
        """Trains up to `steps`. With nothing to evaluate, the last state is the caller's to save.

        `on_setback` changes the state after each evaluation that is no new best. `patience` then counts
        all of those, and not only the ones since the best.
        """
        record, first, saved_at = self.record, self.record.step, time.monotonic()
        alarm = Alarm(self._stepper.mesh)
        self._restart_clock()
        with (
            contextlib.closing(self._log),
            deferred_signals() as signals,
            contextlib.closing(self._checkpoints),
            tracing(self._folder / EVENTS) as trace,
            progress(title, steps, record.step) as report,
        ):
            while record.step < steps and not 0 < patience <= (
                record.setbacks if on_setback else record.evaluations_since_best
            ):
                trace(record.step - first)
                self._advance()
                report(record.step, self._note)
                due = record.step % (eval_every or steps) == 0 or record.step == steps
                raised = alarm(max(signals, default=_OVERDUE * (time.monotonic() - saved_at > _CHECKPOINT_SECONDS)))
                if not (due or raised):
                    continue
                self._collect()
                if not _is_finite(self.state):
                    raise self._diverged("the weights are")
                if due and evaluate:
                    self._evaluate(evaluate, on_best)
                    if on_setback and record.evaluations_since_best:
                        self.state = self._stepper.placed(on_setback(self.state))
                stop = _first_signal(signals)
                if due and not (evaluate or stop):
                    continue
                self._checkpoints.save(
                    record.step, {"state": self.state, "best": self.best}, dataclasses.asdict(record)
                )
                saved_at = self._restart_clock()
                if stop:
                    raise Preempted(stop, record.step)
        # One that came while the last checkpoint was being written.
        if evaluate and (stop := _first_signal(signals)):
            raise Preempted(stop, record.step)
        if record.step < steps:
            log.info("Stopped early at step %d: nothing was better than step %d", record.step, record.best_step)

    def _advance(self) -> None:
        self.state, sums = self._stepper(self.state, self.record.step)
        self.record.step += 1
        # Wait only for the step before, so that the next batch is built while this one runs.
        self._collect()
        self._running.append(sums)
        if self.record.step % _LOG_EVERY == 0:
            self._collect()
            self._write_log()
        self._show()

    def _show(self) -> None:
        if self.record.step in self._watched:
            self._collect()
            began = time.monotonic()
            self._watch(self.record.step, self._copy_of_weights())
            self._watching_seconds += time.monotonic() - began

    def _collect(self) -> None:
        while self._running:
            sums = jax.device_get(self._running.pop())
            if not math.isfinite(sums["loss"]):
                raise self._diverged("the loss is")
            self._tokens_since += float(sums["tokens"])
            self.record.sums = {name: self.record.sums.get(name, 0) + float(value) for name, value in sums.items()}

    def _write_log(self) -> None:
        tokens, seconds = max(1, self.record.sums.pop("tokens")), time.monotonic() - self._logged_at
        metrics = {f"train/{name}": total / tokens for name, total in self.record.sums.items()}
        speed, flops = self._tokens_since / seconds, (self._stepper.flops - self._flops_before) / seconds
        metrics |= {"train/tokens_per_second": speed, "train/flops_per_second": flops}
        self._note = f"loss {metrics['train/loss']:.2f}, {speed:,.0f} tokens/s"
        if peak := peak_flops():
            metrics["train/mfu"] = flops / peak
            self._note += f", MFU {flops / peak:.1%}"
        self._log.write(self.record.step, metrics)
        self.record.sums = {}
        self._restart_clock()

    def _restart_clock(self) -> float:
        self._logged_at, self._tokens_since, self._flops_before = time.monotonic(), 0.0, self._stepper.flops
        return self._logged_at

    def _evaluate(self, evaluate: Evaluate, on_best: Callable[[Any], object]) -> None:
        record = self.record
        merit, metrics = evaluate(self._stepper.task.weights(self.state))
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged("the dev loss is")
        self._log.write(record.step, metrics)
        log.info(
            "Step %d: %s",
            record.step,
            ", ".join(f"{name} {value:.2f}" for name, value in metrics.items() if name.count("/") == 1),
        )
        record.evaluations_since_best += 1
        if merit is not None and (record.best_merit is None or merit > record.best_merit):
            record.best_merit, record.best_step, record.evaluations_since_best = merit, record.step, 0
            self.best = self._copy_of_weights()
            on_best(self.best)
        else:
            record.setbacks += 1

    def _copy_of_weights(self) -> Any:
        return to_host(self._stepper.task.weights(self.state))

    def _diverged(self, what: str) -> DivergedError:
        saved = self._checkpoints.step
        kept = "nothing was saved" if saved is None else f"the checkpoint of step {saved} is kept"
        return DivergedError(
            f"{what} not finite by step {self.record.step}; {kept}. Start a new run with a lower learning rate"
        )


def _first_signal(received: list[int]) -> int:
    """Of any host, or else 0."""
    return next((number for numbers in hosts.from_all(received) for number in numbers), 0)


def _is_finite(state: Any) -> bool:
    own = (shard.data for leaf in jax.tree.leaves(state) for shard in leaf.addressable_shards if shard.replica_id == 0)
    return all(hosts.from_all(all(np.isfinite(part).all() for part in own)))
