"""Which lines of which files a run trains, validates and tests on."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
from ml_collections import ConfigDict

from xljax.data.corpus import Corpus, Text
from xljax.data.demo import demo_corpus
from xljax.data.documents import Context, History
from xljax.data.languages import Direction
from xljax.data.locations import corpus_folder
from xljax.data.spacing import Respacer
from xljax.errors import InputError
from xljax.experiments.values import extra_corpora
from xljax.runtime.progress import log

T = TypeVar("T")

_DEMO_DIRECTIONS = {"plain": "ja-vi,vi-ja", "pronouns": "ja-en"}
_MOST_HELD_OUT = 1000
HELPER = "helper"  # the split of a training part that only serves back-translation


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    """Some lines of one direction of one split."""

    split: str
    name: str
    direction: Direction
    source: Text
    target: Text
    chosen: np.ndarray  # a flag for each line
    documents: np.ndarray  # the line at which each starts, then the line count

    @property
    def lines(self) -> np.ndarray:
        return np.flatnonzero(self.chosen)

    @property
    def filled(self) -> np.ndarray:
        return self.source.filled & self.target.filled

    @property
    def hashes(self) -> np.ndarray:
        """One for each pair."""
        return self.source.hashes ^ (self.target.hashes >> 1)

    def read(self, lines: Iterator[T]) -> list[T]:
        return list(compress(lines, self.chosen))

    def reversed(self) -> "Part":
        """The same pairs the other way, to teach a model to back-translate."""
        name, direction = f"{self.name} reversed", self.direction.reverse
        return Part(HELPER, name, direction, self.target, self.source, self.chosen, self.documents)

    def without(self, held_out: np.ndarray) -> np.ndarray:
        """A flag for each line that is neither held out nor a repeat of one that is."""
        unseen = ~np.isin(self.hashes, self.hashes[held_out])
        # In a corpus that is mostly repeats, leaving them all out would leave too little to learn from.
        return unseen if unseen.mean() > 0.5 else ~held_out

    def contexts(self, sentences: int) -> list[Context]:
        """The source lines before each chosen one, whether or not those are chosen."""
        numbers = np.arange(len(self.documents) - 1).repeat(np.diff(self.documents))
        return self.read(map(History(sentences).before, self.source, numbers.tolist()))


@dataclasses.dataclass(frozen=True)
class Sources:
    train: list[Part]
    dev: list[Part]
    test: list[Part]
    directions: list[Direction]
    held_out: int  # lines of train that serve as dev
    # For each direction that learns by back-translation, its target's monolingual text; and the lines held out of it.
    mono: list[Part] = dataclasses.field(default_factory=list)
    round_trip: list[Part] = dataclasses.field(default_factory=list)

    @property
    def scored(self) -> list[Part]:
        """Each direction's test set or, where it has none, its dev set."""
        tested = {part.direction for part in self.test}
        return self.test + [part for part in self.dev if part.direction not in tested]

    @property
    def folder(self) -> Path:
        return self.train[0].source.path.parent

    @property
    def boundaries(self) -> str:
        """A fingerprint of the documents."""
        return hashlib.sha256(b"".join(part.documents.tobytes() for part in (*self.train, *self.dev))).hexdigest()[:16]

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for part in (*self.train, *self.dev, *self.mono):
            digest.update(part.source.hashes.tobytes() + part.target.hashes.tobytes())
        return digest.hexdigest()[:16]

    def seen_in_training(self, part: Part) -> int:
        return int(np.sum(part.chosen & self.is_seen(part)))

    def is_seen(self, part: Part) -> np.ndarray:
        """For each line, whether its source is also a training line, or its reference is in monolingual text."""

        def among(text: Text, parts: list[Part]) -> np.ndarray:
            sides = ((p, side) for p in parts for side in (p.source, p.target) if side.language == text.language)
            known = np.concatenate([text.hashes[:0], *(side.hashes[p.chosen] for p, side in sides)])
            return np.isin(text.hashes, known) & text.filled

        return among(part.source, self.train + self.mono) | among(part.target, self.mono)


def gather(config: ConfigDict) -> Sources:
    """Reads and checks every file, so that a mistake shows before any long work."""
    if not config.data.dir:
        log.info("No data.dir is set, so this run uses the synthetic demo corpus, whose words are invented")
    demo = config.data.get("demo", "plain")
    main = Corpus(corpus_folder(config.data.dir, config.data.directions) if config.data.dir else demo_corpus(demo))
    directions = main.directions(config.data.directions or ("" if config.data.dir else _DEMO_DIRECTIONS[demo]))
    train, dev, test = (
        [part for d in directions if (part := _part(main, split, d))] for split in ("train", "dev", "test")
    )

    held_out = 0
    if lacking := [part for part in train if part.direction not in {found.direction for found in dev}]:
        chosen = _hold_out(lacking)
        held_out = int(chosen.sum())
        dev += [dataclasses.replace(part, split="dev", chosen=chosen) for part in lacking]
        # Out of every direction, and with their repeats, or dev would measure memory.
        train = [dataclasses.replace(p, chosen=p.without(chosen)) if len(p.chosen) == len(chosen) else p for p in train]
        log.info("%s has no dev set, so %d lines of train are held out as one", main.folder, held_out)

    # A file that serves several directions is read once.
    open_corpus, spaced_like_main = functools.cache(Corpus), functools.cache(functools.partial(_spaced_like, main))
    for folder, name in extra_corpora(config):
        corpus = open_corpus(corpus_folder(folder, name))
        part = _part(corpus, "train", corpus.directions(name)[0])
        assert part is not None
        if held_out and corpus.folder == main.folder:
            part = dataclasses.replace(part, chosen=part.without(chosen))
        source, target = spaced_like_main(part.source), spaced_like_main(part.target)
        train.append(dataclasses.replace(part, name=f"{folder}:{part.direction}", source=source, target=target))
    return Sources(train, dev, test, directions, held_out)


def gather_tests(folder: Path | None, directions: list[Direction]) -> Sources:
    """For a run that has no use for parallel training text."""
    corpus = Corpus(folder, ("dev", "test")) if folder else None
    dev, test = (
        [part for d in directions if corpus and (part := _part(corpus, split, d))] for split in ("dev", "test")
    )
    return Sources([], dev, test, directions, 0)


def say_if_one_document(part: Part, context_sentences: int) -> None:
    if context_sentences and len(part.documents) == 2 and part.source.filled.all():
        log.warning(
            "%s is read as one document, so each line has the lines above it as context; "
            "to mark documents, give their ids in %s.docids",
            part.source.path,
            part.source.path.name.partition(".")[0],
        )


def _part(corpus: Corpus, split: str, direction: Direction) -> Part | None:
    if (sides := corpus.sides(split, direction)) is None:
        return None
    part = Part(
        split, str(direction), direction, *sides, np.ones(len(sides[0]), bool), corpus.document_offsets(split, sides[0])
    )
    if split == "train" and part.filled.sum() < 2:
        raise InputError(f"{sides[0].path} and {sides[1].path} have under 2 lines with text on both sides; add some")
    return part


def _hold_out(parts: list[Part]) -> np.ndarray:
    """The same lines whatever the seed, so that runs can be compared."""
    if len({len(part.chosen) for part in parts}) > 1:
        raise InputError(f"the train files in {parts[0].source.path.parent} differ in length; make them line-aligned")
    usable = np.flatnonzero(np.any([part.filled for part in parts], axis=0))
    chosen = np.zeros_like(parts[0].chosen)
    chosen[np.random.default_rng(0).choice(usable, min(_MOST_HELD_OUT, max(1, len(usable) // 20)), replace=False)] = (
        True
    )
    return chosen


def _spaced_like(main: Corpus, text: Text) -> Text:
    model = main.text("train", text.language)
    if model is None or model.path == text.path:
        return text if model is None else model
    return dataclasses.replace(text, respace=Respacer.learn(model, text))
