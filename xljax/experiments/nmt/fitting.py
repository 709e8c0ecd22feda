"""Trains a prepared run on the one loop."""

import time
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.preparation import Prepared
from xljax.experiments.nmt.warm_start import inherit
from xljax.runtime.mesh import make_mesh
from xljax.runtime.progress import log
from xljax.serving.saved_model import SavedModel
from xljax.training import optimizers
from xljax.training.dev import DevSet
from xljax.training.loop import Loop
from xljax.training.stepper import Stepper
from xljax.training.translation import TrainState, TranslationTask

_BATCHES_FOR_STATISTICS = 16


def build_task(run: Prepared) -> TranslationTask:
    train = run.config.train
    if train.optimizer == "muon":
        optimizer = optimizers.muon(train.learning_rate, train.weight_decay, train.precision)
    else:
        optimizer = optimizers.adam(train.learning_rate, train.weight_decay)
    if train.clip_norm:
        optimizer = optax.chain(optax.clip_by_global_norm(train.clip_norm), optimizer)
    if train.schedule == "halving":
        optimizer = optimizers.halvable(optimizer)
    settings = {key: train[key] for key in ("schedule", "warmup", "label_smoothing", "accumulate", "average")}
    return TranslationTask(run.card.module(train.precision), optimizer, **settings)


def fit(run: Prepared, started: float) -> tuple[SavedModel, dict[str, int]]:
    """The best model, which is also saved in the folder, and a summary of its training."""
    train, mesh = run.config.train, make_mesh()
    stepper = Stepper(build_task(run), run.sampler, mesh, run.config.seed)
    loop = Loop(stepper, run.folder, lambda state: jax.device_put(_initial(run, state), stepper.sharding))
    weights = sum(leaf.size for leaf in jax.tree.leaves(loop.best))
    devices = f"{mesh.size} {jax.default_backend()} device{'s' * (mesh.size > 1)}"
    log.info("Training %.1fM weights on %s, in %s", weights / 1e6, devices, train.precision)
    if not run.saved.is_settled:
        _settle_steps(run, loop, started)
    loop.state = loop.state._replace(total_steps=jax.device_put(np.int32(train.steps), stepper.sharding))
    dev = _dev_set(run, mesh)

    def evaluate(params: Any) -> tuple[float, dict[str, float]]:
        metrics = dev(params, decode=train.select == "bleu")
        # The loss breaks ties, as when BLEU is still 0 or already 100.
        return 1000 * metrics.get("dev/piece_bleu", 0) - metrics["dev/loss"], metrics

    def export(params: Any) -> SavedModel:
        model = SavedModel(run.card, run.tokenizer, run.allowed, params)
        model.save(run.folder)
        return model

    on_setback = _at_half_the_rate if train.schedule == "halving" else None
    loop.run(train.steps, evaluate, export, eval_every=train.eval_every, patience=train.patience, on_setback=on_setback)
    return export(loop.best), {"weights": weights, "steps": loop.record.step, "best_step": loop.record.best_step}


def _at_half_the_rate(state: TrainState) -> TrainState:
    log.info("That is no new best, so the learning rate is halved")
    return state._replace(optimizer=optimizers.halved(state.optimizer))


def _dev_set(run: Prepared, mesh: Mesh) -> DevSet:
    examples = {part.direction: run.data.examples(part) for part in run.sources.dev}
    module = run.card.module(run.config.train.precision)
    return DevSet(module, examples, run.collate, mesh, run.allowed, run.card.length_ratio, run.context.translated)


def _initial(run: Prepared, state: TrainState) -> TrainState:
    params = jax.tree.map(np.array, state.params)
    if run.cache and "bert_embedding" in params:
        rows = [row for step in range(_BATCHES_FOR_STATISTICS) for row in run.sampler.rows(step)[1]]
        states = np.concatenate(run.cache.states([e.bert.ids for row in rows for e in row if e.bert]), dtype=np.float32)
        params["bert_embedding"] |= {"mean": states.mean(axis=0), "deviation": states.std(axis=0) + 1e-3}
    if run.parent is not None:
        params = inherit(params, run.tokenizer, run.parent)
    # Copies, since each is donated.
    return state._replace(
        params=jax.tree.map(np.array, params), average=state.average and jax.tree.map(np.array, params)
    )


def _settle_steps(run: Prepared, loop: Loop, started: float) -> None:
    """Turns a time budget into steps by timing the first ones, whose rate doesn't yet depend on the total."""
    train = run.config.train
    if train.schedule == "halving":
        train.eval_every = train.eval_every or run.sampler.epoch_steps
    if train.minutes is not None:
        budget, most = 60 * train.minutes, sizing.most_steps(run.config, run.work)
        deadline = started + budget
        if deadline - time.monotonic() < budget / 4:
            log.warning("Preparing took most of train.minutes; training gets a quarter of it all the same")
            deadline = time.monotonic() + budget / 4
        step_seconds = loop.pace(min(60, (deadline - time.monotonic()) / 10), most // 10)
        fitting = sizing.steps_within(run.config, run.work, deadline - time.monotonic(), step_seconds)
        train.steps = max(min(loop.record.step + fitting, most), loop.record.step + 1)
        log.info("%g minutes allow %d steps", train.minutes, train.steps)
    train.eval_every = train.eval_every or -(-train.steps // sizing.evaluations(run.config, run.work, train.steps))
    run.saved.save(settled=True)
