"""The stages of a supervised run: prepare the text, train, and test."""

import copy
import functools
import shutil
import time
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from xljax.data.batch import Collator
from xljax.data.sampler import Sampler
from xljax.data.text import read_lines
from xljax.data.tokenizer import Tokenizer
from xljax.evaluation.scores import score
from xljax.experiments.config import SavedConfig
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.dataset import Dataset
from xljax.experiments.nmt.sources import Part, gather
from xljax.experiments.nmt.vocabulary import allowed_outputs, learn_tokenizer
from xljax.experiments.nmt.warm_start import inherit, load_parent
from xljax.experiments.run import run as run_config
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.runtime.files import write_bytes
from xljax.runtime.mesh import make_mesh
from xljax.runtime.progress import log
from xljax.serving.saved_model import TOKENIZER_FILE, BertReference, ModelCard, SavedModel
from xljax.serving.translator import Translator
from xljax.training import optimizers
from xljax.training.dev import DevSet
from xljax.training.loop import Loop
from xljax.training.stepper import Stepper
from xljax.training.translation import TrainState, TranslationTask

_EMBEDDING_FUSION_LAYER = 8  # BERT's upper layers are tied to its own task, and cost as much as the rest
_SAMPLES = 3


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    experiment = Experiment(config, folder, saved, started)
    model, training = experiment.train()
    return experiment.test(model) | {"training": training} | experiment.baseline


def build_task(config: ConfigDict, card: ModelCard) -> TranslationTask:
    train = config.train
    if train.optimizer == "muon":
        optimizer = optimizers.muon(train.learning_rate, train.weight_decay, train.precision)
    else:
        optimizer = optimizers.adam(train.learning_rate, train.weight_decay)
    if train.clip_norm:
        optimizer = optax.chain(optax.clip_by_global_norm(train.clip_norm), optimizer)
    module = card.module(train.precision)
    return TranslationTask(
        module, optimizer, train.schedule, train.warmup, train.label_smoothing, train.accumulate, train.average
    )


class Experiment:
    def __init__(self, config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> None:
        """Does all that comes before the first step, and saves the config that results."""
        self.config, self.folder, self._saved, self._started = config, folder, saved, started
        self.sources = gather(config)
        saved.require_unchanged("the corpus", self.sources.fingerprint)
        self.parent = load_parent(config, Path(config.train.init_from)) if config.train.init_from else None
        self.bert = None if config.bert.fusion == "none" else self._load_bert()
        self.baseline: dict[str, Any] = {}
        if config.train.plain_steps and self.parent is None:
            self._train_plain()

        if saved.is_new:
            shutil.rmtree(folder / "data", ignore_errors=True)
            log.info("Learning the vocabulary")
            write_bytes(folder / TOKENIZER_FILE, learn_tokenizer(config, self.sources, self.parent).model)
        self.tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
        self.allowed = allowed_outputs(self.tokenizer, self.sources, self.parent)
        self.data = Dataset(
            folder / "data",
            self.sources,
            self.tokenizer,
            self.bert,
            max_length=config.data.max_length,
            seed=config.seed,
        )
        tokens = (
            sum(int(bitext.lengths(bitext.lines)[:, 1].sum()) for bitext in bitexts)
            for bitexts in (
                self.data.train,
                map(self.data.bitext, self.sources.dev),
                map(self.data.bitext, self._final_parts),
            )
        )
        self.work = sizing.Workload(next(tokens), next(tokens), next(tokens), len(next(iter(self.allowed.values()))))
        sizing.derive(config, self.work)
        saved.save()

        self.cache = StateCache(self.bert, config.bert.cache_gb * 1e9) if self.bert else None
        if self.cache:
            self.cache.fill(self.data.bert_sentences())
        self.card = self._card()
        self.collate = Collator(self.tokenizer.sizes, self.cache.states if self.cache else None)
        self.sampler = Sampler(
            self.data.resegmented(config.data.segmentations),
            self.collate,
            seed=config.seed,
            batch_tokens=config.train.batch_tokens,
            temperature=config.data.temperature,
        )

    def train(self) -> tuple[SavedModel, dict[str, int]]:
        config, mesh = self.config, make_mesh()
        stepper = Stepper(build_task(config, self.card), self.sampler, mesh, config.seed)
        loop = Loop(stepper, self.folder, lambda state: jax.device_put(self._initial(state), stepper.sharding))
        weights = sum(leaf.size for leaf in jax.tree.leaves(loop.best))
        log.info(
            "Training %.1fM weights on %d %s device(s), in %s",
            weights / 1e6,
            mesh.size,
            jax.default_backend(),
            config.train.precision,
        )
        if not self._saved.is_settled:
            self._settle_steps(loop)
        loop.state = loop.state._replace(total_steps=jax.device_put(np.int32(config.train.steps), stepper.sharding))

        examples = {}
        for part in self.sources.dev:
            bitext = self.data.bitext(part)
            examples[part.direction] = [bitext.example(line).clipped(self.data.limits) for line in bitext.lines]
        dev = DevSet(
            self.card.module(config.train.precision), examples, self.collate, mesh, self.allowed, self.card.length_ratio
        )

        def evaluate(params: Any) -> tuple[float, dict[str, float]]:
            metrics = dev(params)
            # The loss breaks ties, as when BLEU is still 0 or already 100.
            bleu = metrics["dev/piece_bleu"] if config.train.select == "bleu" else 0
            return 1000 * bleu - metrics["dev/loss"], metrics

        model = functools.partial(SavedModel, self.card, self.tokenizer, self.allowed)
        train = config.train
        loop.run(
            train.steps,
            evaluate,
            lambda best: model(best).save(self.folder),
            eval_every=train.eval_every,
            patience=train.patience,
        )
        model(loop.best).save(self.folder)
        return model(loop.best), {"weights": weights, "steps": loop.record.step, "best_step": loop.record.best_step}

    def test(self, model: SavedModel) -> dict[str, Any]:
        """Translates the test set or, where there is none, the dev set."""
        translator = Translator(model, self.bert, self.cache)
        results: dict[str, Any] = {"test": {}}
        samples: dict[str, Any] = {}
        for part in self._final_parts:
            split = "test" if part in self.sources.test else "dev"
            log.info("Translating %s %s", split, part.name)
            sources, references = (part.read(read_lines(text.path)) for text in (part.source, part.target))
            hypotheses = translator.translate(sources, to=part.direction.target)
            write_bytes(
                self.folder / "hypotheses" / f"{split}.{part.name}",
                "".join(f"{line}\n" for line in hypotheses).encode(),
            )
            counts = {"lines": len(sources), "lines_in_train": self.sources.seen_in_training(part)}
            results.setdefault(split, {})[part.name] = (
                score([hypotheses], references, part.direction.target)[0] | counts
            )
            rows = islice(zip(sources, hypotheses, references, strict=True), _SAMPLES)
            samples[part.name] = [dict(zip(("source", "translation", "reference"), row, strict=True)) for row in rows]
        data = {
            "synthetic": not self.config.data.dir,
            "train": self.data.counts,
            "held_out_as_dev": self.sources.held_out,
        }
        return results | {"samples": samples, "data": data}

    @property
    def _final_parts(self) -> list[Part]:
        tested = {part.direction for part in self.sources.test}
        return self.sources.test + [part for part in self.sources.dev if part.direction not in tested]

    def _load_bert(self) -> FrozenBert:
        settings = self.config.bert
        layer = settings.layer or (_EMBEDDING_FUSION_LAYER if settings.fusion == "embedding" else None)
        bert = FrozenBert(settings.name, layer)
        settings.layer = settings.layer or bert.model.layers
        self._saved.require_unchanged(f"the BERT {settings.name}", bert.fingerprint)
        if self.parent is not None and self.parent.card.bert is not None:
            self.parent.card.bert.require(bert.fingerprint, settings.name)
        return bert

    def _train_plain(self) -> None:
        """Zhu et al.'s first stage: the same run without BERT, in a folder of its own."""
        plain = copy.deepcopy(self._saved.as_given)
        plain.bert.fusion, plain.train.steps, plain.train.plain_steps = ("none", self.config.train.plain_steps, 0)
        plain.train.minutes = self.config.train.minutes and self.config.train.minutes / 2
        results = run_config(plain, self.folder / "plain")
        self.baseline = {"baseline": {split: results[split] for split in ("test", "dev") if split in results}}
        self.parent = load_parent(self.config, self.folder / "plain")

    def _card(self) -> ModelCard:
        config = self.config
        lengths = np.concatenate([bitext.lengths(bitext.lines) for bitext in self.data.train])
        architecture = config.model.to_dict() | {
            "vocabulary": len(self.tokenizer),
            "outputs": self.work.outputs,
            "fusion": config.bert.fusion,
            "drop_net": config.bert.drop_net,
        }
        longest = int(np.clip(1.25 * np.quantile(lengths[:, 0], 0.999), 24, config.data.max_length))
        return ModelCard(
            architecture,
            self.sources.directions,
            list(
                dict.fromkeys(
                    part.direction for part in self.sources.train if part.direction not in self.sources.directions
                )
            ),
            longest_source=max(longest, self.parent.card.longest_source if self.parent else 0),
            length_ratio=float(np.clip(np.ceil(4 * np.quantile(lengths[:, 1] / lengths[:, 0], 0.99)) / 4, 1.5, 8)),
            beam=config.decode.beam,
            length_penalty=config.decode.length_penalty,
            bert=BertReference(config.bert.name, self.bert.model.layers, self.bert.fingerprint) if self.bert else None,
        )

    def _initial(self, state: TrainState) -> TrainState:
        params = jax.tree.map(np.array, state.params)
        if self.cache and "bert_embedding" in params:
            sentences = [
                example.bert.ids
                for step in range(16)
                for row in self.sampler.rows(step)[1]
                for example in row
                if example.bert
            ]
            states = np.concatenate(self.cache.states(sentences)).astype(np.float32)
            params["bert_embedding"] |= {"mean": states.mean(axis=0), "deviation": states.std(axis=0) + 1e-3}
        if self.parent is not None:
            params = inherit(params, self.tokenizer, self.parent)
        # Copies, since each is donated.
        return state._replace(
            params=jax.tree.map(np.array, params), average=state.average and jax.tree.map(np.array, params)
        )

    def _settle_steps(self, loop: Loop) -> None:
        """Turns a time budget into steps, by timing the first ones: the rate doesn't yet depend on the total."""
        train = self.config.train
        if train.minutes is not None:
            budget, most = 60 * train.minutes, sizing.most_steps(self.config, self.work)
            deadline = self._started + budget
            if deadline - time.monotonic() < budget / 4:
                log.warning("Preparing took most of train.minutes; training gets a quarter of it all the same")
                deadline = time.monotonic() + budget / 4
            step_seconds = loop.pace(min(60, (deadline - time.monotonic()) / 10), most // 10)
            fitting = sizing.steps_within(self.config, self.work, deadline - time.monotonic(), step_seconds)
            train.steps = max(min(loop.record.step + fitting, most), loop.record.step + 1)
            log.info("%g minutes allow %d steps", train.minutes, train.steps)
        train.eval_every = train.eval_every or -(
            -train.steps // sizing.evaluations(self.config, self.work, train.steps)
        )
        self._saved.save(settled=True)
