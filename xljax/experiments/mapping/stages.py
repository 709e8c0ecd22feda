"""The stages of a mapping run: cut the text into words, embed each language, map, and evaluate."""

import contextlib
import hashlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from xljax.data.languages import Direction
from xljax.data.word_corpus import WordCorpus, fingerprint
from xljax.embeddings import Dictionary, SharedSpace, Vectors, map_vectors
from xljax.embeddings.trained import TrainedVectors
from xljax.errors import InputError
from xljax.evaluation.bli import BliWatcher
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.evaluations import Evaluations, dictionaries
from xljax.experiments.mapping.settings import mapping_settings, skip_gram_settings
from xljax.experiments.mapping.texts import gather
from xljax.experiments.values import entries
from xljax.runtime.hardware import fastest_precision, nominal_flops
from xljax.runtime.progress import log
from xljax.runtime.run_folder import check_format
from xljax.training.logs import MetricsLog
from xljax.training.word_vectors import WordVectorTrainer, trained_words

_TOKENS_TO_TRAIN_ON = 3e7  # for each language, where that makes from 5 to 25 epochs
_PRODUCTS_TO_MAP = 15  # of all the words that are mapped by all of the pivot's; scoring is among them
_SAMPLES = 5


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    texts = gather(config)
    names = {language: ", ".join(map(str, paths)) for language, paths in texts.files.items()}
    corpora = {language: _corpus(folder, saved, language, paths) for language, paths in texts.files.items()}
    vocabularies = {k: Vectors.bare(trained_words(corpora[k], config.embed.min_count, names[k])) for k in corpora}
    *others, pivot = corpora
    seeds = dictionaries(entries(config, "mapping.dictionary"), vocabularies)
    if stray := [dictionary.name for direction, dictionary in seeds.items() if pivot not in direction]:
        raise InputError(f"{stray[0]} is not for the pivot, {pivot}; give a dictionary between it and another language")
    saved.require_unchanged("mapping.dictionary", _digest([dictionary.pairs for dictionary in seeds.values()]))
    evaluations = Evaluations(config, texts, vocabularies)
    parents = _parents(config, folder, list(corpora))
    config.embed.dim = config.embed.dim or _dim(min(map(len, vocabularies.values())))
    config.train.precision = config.train.precision or fastest_precision()
    trainers = {k: WordVectorTrainer(corpora[k], skip_gram_settings(config), names[k]) for k in corpora}
    if not saved.is_settled:
        _settle_epochs(config, trainers, started)
        saved.save(settled=True)

    steps = {language: _steps(config, trainer) for language, trainer in trainers.items()}
    trained = {
        name: _embed(trainers[name], _vector_file(folder, name), steps[name], parents.get(name)) for name in steps
    }
    space = _map(config, folder, trained, seeds, evaluations.dictionaries)
    unmapped = {language: result.vectors for language, result in trained.items()}
    tokenizers = {language: corpus.tokenizer for language, corpus in corpora.items()}
    tokens = {language: int(corpus.counts.sum()) for language, corpus in corpora.items()}
    return evaluations.score(space, unmapped, tokenizers) | {
        "alignment": {f"{language}-{pivot}": space.alignments[language] for language in others},
        "supervision": "weakly supervised" if seeds else "unsupervised",
        "samples": {f"{language}-{pivot}": _samples(space, language) for language in others},
        "data": {"synthetic": texts.synthetic, "tokens": tokens, "words": {k: len(v) for k, v in unmapped.items()}},
        "training": {"steps": steps},
    }


def _corpus(folder: Path, saved: SavedConfig, language: str, paths: list[Path]) -> WordCorpus:
    text = fingerprint(paths)
    saved.require_unchanged(f"the text in {language}", text)
    # Named by its text, since a run that was refused before it saved its config may have left another.
    return WordCorpus.cached(folder / "data" / f"{language}-{text}", paths, language)


def _dim(words: int) -> int:
    """With few words for each dimension, a linear map could fit any dictionary at all."""
    return int(np.clip(words // 6 // 4 * 4, 16, 300))


def _parents(config: ConfigDict, folder: Path, languages: list[str]) -> dict[str, TrainedVectors]:
    """The vectors that each language starts from, if it is still to be trained and `train.init_from` has it."""
    waiting = [language for language in languages if not _vector_file(folder, language).exists()]
    if not (config.train.init_from and waiting):
        return {}
    parent = Path(config.train.init_from)
    check_format(parent)
    files = {language: path for language in languages if (path := _vector_file(parent, language)).exists()}
    if not files:
        raise InputError(f"{parent} has no word vectors for {' or '.join(languages)}; give a mapping run that has")
    parents = {language: TrainedVectors.load(files[language]) for language in waiting if language in files}
    for result in parents.values():
        config.embed.dim = config.embed.dim or result.vectors.dim
        theirs = {"dim": result.vectors.dim, "shortest": result.subwords.shortest, "longest": result.subwords.longest}
        for key, value in theirs.items():
            if value != config.embed[key]:
                raise InputError(
                    f"{parent} has another shape: embed.{key} is {value} there and {config.embed[key]} here; "
                    "use the same, or drop train.init_from"
                )
    return parents


def _settle_epochs(config: ConfigDict, trainers: Mapping[str, WordVectorTrainer], started: float) -> None:
    embed, train = config.embed, config.train
    if embed.epochs is None and (train.steps is None or train.minutes is not None):
        tokens = np.mean([trainer.corpus.counts.sum() for trainer in trainers.values()])
        embed.epochs = float(np.clip(round(_TOKENS_TO_TRAIN_ON / tokens), 5, 25))
    if train.minutes is not None:
        epoch_seconds, budget = sum(trainer.seconds_per_epoch() for trainer in trainers.values()), 60 * train.minutes
        *others, pivot = (min(len(trainer.words), config.mapping.words) for trainer in trainers.values())
        mapping_seconds = 15 * len(others) + _PRODUCTS_TO_MAP * 2 * sum(others) * pivot * embed.dim / nominal_flops()
        left = started + budget - time.monotonic() - mapping_seconds
        if left < budget / 4:
            log.warning("Preparing and mapping take most of train.minutes; embedding gets a quarter of it all the same")
        embed.epochs = min(embed.epochs, max(0.01, round(max(left, budget / 4) / epoch_seconds, 2)))
        log.info("%g minutes allow %g epochs", train.minutes, embed.epochs)


def _steps(config: ConfigDict, trainer: WordVectorTrainer) -> int:
    return min(filter(None, (config.train.steps, config.embed.epochs and trainer.steps(config.embed.epochs))))


def _vector_file(folder: Path, language: str) -> Path:
    return folder / "monolingual" / f"{language}.vec"


def _embed(trainer: WordVectorTrainer, path: Path, steps: int, parent: TrainedVectors | None) -> TrainedVectors:
    if path.exists():
        return TrainedVectors.load(path)
    trained = trainer.train(path.with_suffix(""), steps, parent)
    trained.save(path, for_warm_starts=True)
    shutil.rmtree(path.with_suffix("") / "checkpoints", ignore_errors=True)
    return trained


def _map(
    config: ConfigDict,
    folder: Path,
    trained: Mapping[str, TrainedVectors],
    seeds: Mapping[Direction, Dictionary],
    tests: Mapping[Direction, Dictionary],
) -> SharedSpace:
    if SharedSpace.is_saved(folder / "vectors"):
        return SharedSpace.load(folder)

    def to_pivot(found: Mapping[Direction, Dictionary]) -> dict[str, Dictionary]:
        return {source: dictionary for (source, target), dictionary in found.items() if target == list(trained)[-1]}

    vectors = {language: result.vectors for language, result in trained.items()}
    subwords = {language: result.subwords for language, result in trained.items()}
    with contextlib.closing(MetricsLog(folder, -1)) as metrics:
        watch = BliWatcher(vectors, to_pivot(tests), metrics.write)
        space = map_vectors(
            vectors, mapping_settings(config), dictionaries=to_pivot(seeds), subwords=subwords, watch=watch
        )
    space.save(folder / "vectors")
    return space


def _samples(space: SharedSpace, language: str) -> dict[str, list[str]]:
    """A few words, spread over the frequent ones, with their nearest translations."""
    frequent = [word for word in space.vectors[language].words[:2000] if word.isalpha()]
    words = frequent[len(frequent) // (2 * _SAMPLES) :: max(1, len(frequent) // _SAMPLES)][:_SAMPLES]
    found = space.lookup(words, source=language, to=space.pivot, top=3)
    return {word: [translation.word for translation in row] for word, row in zip(words, found, strict=True)}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
