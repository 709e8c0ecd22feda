"""From a run's monolingual text to its vectors, their shared space and its scores."""

import contextlib
import copy
import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.data.languages import Direction
from xljax.data.word_corpus import WordCorpus, fingerprint
from xljax.embeddings import Dictionary, SharedSpace, Vectors, map_vectors
from xljax.embeddings.trained import TrainedVectors
from xljax.errors import InputError
from xljax.evaluation.bli import BliWatcher
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.evaluations import Evaluations, dictionaries
from xljax.experiments.mapping.given import given_vectors
from xljax.experiments.mapping.settings import mapping_settings, skip_gram_settings
from xljax.experiments.mapping.sizing import dimensions, settle_epochs
from xljax.experiments.mapping.texts import gather
from xljax.experiments.mapping.warm_start import parent_vectors, vector_file
from xljax.experiments.values import entries
from xljax.runtime.hardware import fastest_precision
from xljax.runtime.mesh import spread
from xljax.training.checkpoints import Checkpoints
from xljax.training.logs import MetricsLog
from xljax.training.stepper import Steps
from xljax.training.word_vectors import WordVectorTrainer, trained_words

_SAMPLES, _NEIGHBOURS = 5, 20  # words to print, and for the report


class Embedding:
    """Making one reads and checks every input, and trains nothing."""

    def __init__(self, config: ConfigDict, folder: Path, saved: SavedConfig) -> None:
        self.config, self.folder, self.texts = config, folder, gather(config)
        self._names = {language: ", ".join(map(str, paths)) for language, paths in self.texts.files.items()}
        self.corpora = {
            language: _corpus(folder, saved, language, paths) for language, paths in self.texts.files.items()
        }
        self._given = given_vectors(config, saved, self.corpora)
        self.vocabularies = {
            language: self._given.get(language)
            or Vectors.bare(trained_words(corpus, config.embed.min_count, self._names[language]))
            for language, corpus in self.corpora.items()
        }
        self.pivot = pivot = list(self.corpora)[-1]
        self.seeds = seeds = dictionaries(entries(config, "mapping.dictionary"), self.vocabularies)
        if stray := [dictionary.name for direction, dictionary in seeds.items() if pivot not in direction]:
            raise InputError(
                f"{stray[0]} is not for the pivot, {pivot}; give a dictionary between it and another language"
            )
        if seeds:
            saved.require_unchanged("mapping.dictionary", _digest([dictionary.pairs for dictionary in seeds.values()]))
        self._evaluations = Evaluations(config, self.texts, self.vocabularies)
        self._embedded = [language for language in self.corpora if language not in self._given]
        self._parents = parent_vectors(config, folder, self._embedded)
        config.embed.dim = config.embed.dim or dimensions(min(map(len, self.vocabularies.values())))
        config.train.precision = config.train.precision or fastest_precision()
        self._trainers: dict[str, WordVectorTrainer] = {}
        self._trained: dict[str, TrainedVectors] = {}

    @property
    def steps(self) -> Steps:
        return {f"skip-gram {name}": (self._trainer(name).task, self._trainer(name).batches) for name in self._embedded}

    def settle(self, started: float, share: float = 1) -> None:
        """Chooses the epochs, so that embedding and mapping end within `share` of `train.minutes`."""
        if trainers := {language: self._trainer(language) for language in self._embedded}:
            settle_epochs(self.config, trainers, list(map(len, self.vocabularies.values())), started, share)

    def for_seed(self, seed: int, folder: Path) -> "Embedding":
        """The same inputs, trained with another seed in another folder."""
        other = copy.copy(self)
        other.config, other.folder, other._trainers, other._trained = copy.deepcopy(self.config), folder, {}, {}
        other.config.seed = seed
        other._parents = parent_vectors(other.config, folder, self._embedded)
        return other

    def trained(self, language: str) -> TrainedVectors:
        if language not in self._trained:
            path, parent = vector_file(self.folder, language), self._parents.get(language)
            self._trained[language] = self.embed(self._trainer(language), path, parent)
        return self._trained[language]

    def embed(
        self, trainer: WordVectorTrainer, path: Path, parent: TrainedVectors | None = None, share: float = 1
    ) -> TrainedVectors:
        """The vectors in `path`, first trained for `share` of the run's epochs if they aren't there."""
        if path.exists():
            return TrainedVectors.load(path)
        trained = trainer.train(path.with_suffix(""), self._steps(trainer, share), parent)
        trained.save(path, for_warm_starts=True)
        Checkpoints(path.with_suffix("")).remove()
        return trained

    def mapped(
        self,
        folder: Path,
        replaced: Mapping[str, TrainedVectors] | None = None,
        finish: Callable[[SharedSpace], SharedSpace] | None = None,
    ) -> SharedSpace:
        """The space in `folder`, first made if it isn't there: of the run's vectors, but for those `replaced`."""
        if SharedSpace.is_saved(folder / "vectors"):
            return SharedSpace.load(folder)

        def to_pivot(found: Mapping[Direction, Dictionary]) -> dict[str, Dictionary]:
            return {source: dictionary for (source, target), dictionary in found.items() if target == self.pivot}

        trained = {language: (replaced or {}).get(language) or self.trained(language) for language in self._embedded}
        vectors = {language: self._given.get(language) or trained[language].vectors for language in self.corpora}
        subwords = {language: result.subwords for language, result in trained.items()}
        with spread(), contextlib.closing(MetricsLog(folder, -1)) as metrics:
            watch = BliWatcher(vectors, to_pivot(self._evaluations.dictionaries), metrics.write)
            settings, given = mapping_settings(self.config), to_pivot(self.seeds)
            space = map_vectors(vectors, settings, dictionaries=given, subwords=subwords, watch=watch)
            space = finish(space) if finish else space
            space.save(folder / "vectors")
        return space

    def scores(self, space: SharedSpace, replaced: Mapping[str, Vectors] | None = None) -> dict[str, Any]:
        """`replaced` has the vectors before mapping that are not the run's own."""
        unmapped = {
            language: {**self._given, **(replaced or {})}.get(language) or self.trained(language).vectors
            for language in self.corpora
        }
        tokenizers = {language: corpus.tokenizer for language, corpus in self.corpora.items()}
        alignments = {f"{language}-{self.pivot}": report for language, report in space.alignments.items()}
        return self._evaluations.score(space, unmapped, tokenizers) | {"alignment": alignments}

    def description(self, space: SharedSpace) -> dict[str, Any]:
        tokens = {language: int(corpus.counts.sum()) for language, corpus in self.corpora.items()}
        words = {language: len(vectors) for language, vectors in space.vectors.items()}
        neighbours = {f"{language}-{self.pivot}": _neighbours(space, language) for language in space.alignments}
        return {
            "supervision": "weakly supervised" if self.seeds else "unsupervised",
            "samples": {
                name: dict(list(found.items())[:: _NEIGHBOURS // _SAMPLES]) for name, found in neighbours.items()
            },
            "neighbours": neighbours,
            "data": {"synthetic": self.texts.synthetic, "tokens": tokens, "words": words},
            "training": {"steps": {language: self._steps(self._trainer(language)) for language in self._embedded}},
        }

    def _trainer(self, language: str) -> WordVectorTrainer:
        if language not in self._trainers:
            settings = skip_gram_settings(self.config)
            self._trainers[language] = WordVectorTrainer(self.corpora[language], settings, self._names[language])
        return self._trainers[language]

    def _steps(self, trainer: WordVectorTrainer, share: float = 1) -> int:
        epochs = self.config.embed.epochs
        return min(filter(None, (self.config.train.steps, epochs and trainer.steps(share * epochs))))


def _corpus(folder: Path, saved: SavedConfig, language: str, paths: list[Path]) -> WordCorpus:
    text = fingerprint(paths)
    saved.require_unchanged(f"the text in {language}", text)
    # Named by its text, since a run that was refused before it saved its config may have left another.
    return WordCorpus.cached(folder / "data" / f"{language}-{text}", paths, language)


def _neighbours(space: SharedSpace, language: str) -> dict[str, list[str]]:
    """A few words, spread over the frequent ones, with their nearest translations."""
    frequent = [word for word in space.vectors[language].words[:2000] if word.isalpha()]
    words = frequent[len(frequent) // (2 * _NEIGHBOURS) :: max(1, len(frequent) // _NEIGHBOURS)][:_NEIGHBOURS]
    found = space.lookup(words, source=language, to=space.pivot, top=3)
    return {word: [translation.word for translation in row] for word, row in zip(words, found, strict=True)}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
