"""Trains a prepared run on the one loop."""

import time
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from xljax.data.monolingual import Curriculum
from xljax.errors import CollapsedError
from xljax.experiments import latent
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.back_translation import BackTranslation
from xljax.experiments.nmt.preparation import Prepared
from xljax.runtime import hosts
from xljax.runtime.progress import log
from xljax.runtime.sharding import to_host
from xljax.training import optimizers
from xljax.training.dev import DevSet
from xljax.training.loop import Evaluate, Loop
from xljax.training.program import Task
from xljax.training.round_trip import judged
from xljax.training.stepper import Batches, Stepper
from xljax.training.translation import TrainState, TranslationTask

_REHEARSALS = 7
# A machine's speed drifts, so the longer the better; but pacing writes no checkpoint.
_PACED_SHARE, _LONGEST_PACING = 1 / 6, 300


def build_task(run: Prepared) -> TranslationTask:
    train = run.config.train
    if train.optimizer == "muon":
        optimizer = optimizers.muon(train.learning_rate, train.weight_decay, train.precision)
    else:
        optimizer = optimizers.adam(train.learning_rate, train.weight_decay)
    if train.clip_norm:
        optimizer = optax.chain(optax.clip_by_global_norm(train.clip_norm), optimizer)
    if run.frozen:
        optimizer = optimizers.except_for(run.frozen, optimizer)
    if train.schedule == "halving":
        optimizer = optimizers.halvable(optimizer)
    settings = {key: train[key] for key in ("schedule", "warmup", "label_smoothing", "accumulate", "average")}
    return TranslationTask(run.module(run.sources.directions[0]), optimizer, **settings)


def task_and_batches(run: Prepared, mono: BackTranslation | None) -> tuple[Task, Batches]:
    task, keys = build_task(run), run.config.mono
    if mono is None:
        assert run.sampler is not None
        return task, run.sampler
    if run.sampler is None:
        return mono.task(task), mono.sampler
    return mono.task(task), Curriculum(run.sampler, mono.sampler, keys.start, keys.share)


def fit(run: Prepared, started: float) -> tuple[Any, dict[str, int]]:
    """The best weights, which are also saved in the folder, and a summary of their training."""
    if run.cache:
        run.cache.fill(run.data.bert_sentences())
    train, mono = run.config.train, BackTranslation(run) if run.sources.mono else None
    log.info("Compiling the training step")
    stepper = Stepper(*task_and_batches(run, mono), run.config.seed)

    def initial(state: TrainState) -> TrainState:
        params = to_host(run.first_weights(to_host(state.params)))
        return state._replace(params=params, average=state.average and params)

    def watch(step: int, params: Any) -> None:
        latent.record(run.translator(params), run.sources.dev or run.sources.test, run.folder, str(step))

    watched = {int(moment) for moment in latent.moments(run.config) if moment != latent.BEST}
    loop = Loop(stepper, run.folder, initial, watched, watch)
    weights = sum(leaf.size for leaf in jax.tree.leaves(loop.best))
    log.info("Training %.1fM weights on %s, in %s", weights / 1e6, _described(stepper.mesh), train.precision)
    if not run.saved.is_settled:
        _settle_steps(run, stepper, loop, started)
    if isinstance(stepper.batches, Curriculum):
        stepper.batches.total = train.steps
    loop.state = stepper.placed(loop.state._replace(total_steps=np.int32(train.steps)))

    def export(params: Any) -> None:
        run.model(params).save(run.folder)

    loop.run(
        train.steps,
        _judge(run, mono, stepper.mesh),
        export,
        eval_every=train.eval_every,
        patience=train.patience,
        on_setback=_at_half_the_rate if train.schedule == "halving" else None,
    )
    if loop.record.best_merit is None:
        raise CollapsedError(
            "the model copied its input at every evaluation, so none was kept. Check that each file is in its own "
            "language, and start a new run with more text or a mapping.dictionary"
        )
    export(loop.best)
    return loop.best, {"weights": weights, "steps": loop.record.step, "best_step": loop.record.best_step}


def _described(mesh: Mesh) -> str:
    devices = f"{mesh.size} {jax.default_backend()} device"
    if mesh.size == 1:
        return devices
    axes = " × ".join(f"{size} {axis}" for axis, size in mesh.shape.items() if size > 1)
    return f"{devices}s ({axes})" + (f" of {hosts.count()} hosts" if hosts.count() > 1 else "")


def _at_half_the_rate(state: TrainState) -> TrainState:
    log.info("That is no new best, so the learning rate is halved")
    return state._replace(optimizer=optimizers.halved(state.optimizer))


def _judge(run: Prepared, mono: BackTranslation | None, mesh: Mesh) -> Evaluate:
    select, dev = run.config.train.select, _dev_set(run, mesh) if run.sources.dev else None
    trips = mono.round_trips(mesh) if mono and select == "round_trip" else {}

    def evaluate(params: Any) -> tuple[float | None, dict[str, float]]:
        metrics = dev(params, decode=select != "loss") if dev else {}
        if not trips:
            # The loss breaks ties, as when BLEU is still 0 or already 100.
            return 1000 * metrics.get("dev/piece_bleu", 0) - metrics["dev/loss"], metrics
        merit, found = judged(trips, params)
        if merit is None:
            log.warning("The model is copying its input instead of translating it, so these weights won't be kept")
        return merit, found | metrics

    return evaluate


def _dev_set(run: Prepared, mesh: Mesh) -> DevSet:
    examples = {part.direction: run.data.examples(part) for part in run.sources.dev}
    modules = {direction: run.module(direction) for direction in examples}
    return DevSet(modules, examples, run.collate, mesh, run.allowed, run.card.length_ratio, run.context.translated)


def _settle_steps(run: Prepared, stepper: Stepper, loop: Loop, started: float) -> None:
    """Turns a time budget into steps by timing the first ones, whose rate doesn't yet depend on the total."""
    train = run.config.train
    if train.schedule == "halving" and run.sampler:
        train.eval_every = train.eval_every or run.sampler.epoch_steps
    if train.minutes is not None:
        budget, most = 60 * train.minutes, sizing.most_steps(run.config, run.work)
        deadline = started + budget
        if deadline - time.monotonic() < budget / 4:
            log.warning("Preparing took most of train.minutes; training gets a quarter of it all the same")
            deadline = time.monotonic() + budget / 4
        # Pacing evaluates nothing, so it ends before an evaluation that is already planned.
        paced = min(most // 10, (train.eval_every or most) - 1)
        step_seconds = loop.pace(min(_LONGEST_PACING, _PACED_SHARE * (deadline - time.monotonic())), paced)
        if isinstance(course := stepper.batches, Curriculum):
            mono_seconds = stepper.rehearse(loop.state, [*map(course.mono, range(_REHEARSALS))])
            step_seconds += run.work.mono_share * (mono_seconds - step_seconds)
        fitting = sizing.steps_within(run.config, run.work, deadline - time.monotonic(), step_seconds)
        train.steps = max(min(loop.record.step + fitting, most), loop.record.step + 1)
        log.info("%g minutes allow %d steps", train.minutes, train.steps)
    train.eval_every = train.eval_every or -(-train.steps // sizing.evaluations(run.config, run.work, train.steps))
    run.saved.save(settled=True)
