"""A mapping run's dictionaries, ratings and labelled texts: read before any training, and scored after it."""

from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.labelled import Labelled, read_labelled
from xljax.data.languages import Direction
from xljax.data.words import WordTokenizer
from xljax.embeddings import Dictionary, SharedSpace, Vectors
from xljax.errors import InputError
from xljax.evaluation.bli import bli
from xljax.evaluation.classification import classify, examples
from xljax.evaluation.similarity import Rating, read_ratings, word_similarity
from xljax.experiments.mapping.texts import Texts
from xljax.experiments.values import entries
from xljax.runtime.mesh import spread
from xljax.runtime.progress import log
from xljax.runtime.remote import input_path

_DEV_STRIDE = 10  # one text in this many, where a classification set has no dev split


class _Task(NamedTuple):
    name: str
    language: str
    train: Labelled
    dev: Labelled
    tests: dict[str, Labelled]


class Evaluations:
    def __init__(self, config: ConfigDict, texts: Texts, vocabularies: Mapping[str, Vectors]) -> None:
        self._seeds = config.eval.seeds
        listed = entries(config, "eval.dictionary") or _lexicons(texts)
        self.dictionaries = dictionaries(listed, vocabularies)
        self._ratings = [
            _ratings(input_path(f), label, vocabularies) for f, label in entries(config, "eval.similarity")
        ]
        self._tasks = [
            _task(input_path(folder), label, texts) for folder, label in entries(config, "eval.classification")
        ]

    def score(
        self, space: SharedSpace, unmapped: Mapping[str, Vectors], tokenizers: Mapping[str, WordTokenizer]
    ) -> dict[str, Any]:
        results: dict[str, Any] = {"bli": {}, "similarity": {}, "classification": {}}
        for direction, dictionary in self.dictionaries.items():
            with spread():
                scores = bli(space.vectors[direction.source], space.vectors[direction.target], dictionary)
            results["bli"][str(direction)] = scores | {"aligned": space.is_aligned(*direction)}
        for name, sides, ratings in self._ratings:
            vectors = unmapped if len(sides) == 1 else space.vectors
            scores = word_similarity(vectors[sides[0]], ratings, vectors[sides[-1]])
            results["similarity"].setdefault("-".join(sides), {})[name] = scores
        for task in self._tasks:
            log.info("Classifying %s with %d seeds", task.name, self._seeds)
            for language, scores in self._classify(task, space, tokenizers).items():
                results["classification"].setdefault(f"{task.language}-{language}", {})[task.name] = scores
        return results

    def _classify(self, task: _Task, space: SharedSpace, tokenizers: Mapping[str, WordTokenizer]) -> dict[str, Any]:
        classes = sorted(set(task.train.labels))

        def prepared(data: Labelled, language: str) -> Any:
            return examples(data, classes, tokenizers[language], lambda words: space.embed(words, language))

        tests = {language: prepared(test, language) for language, test in task.tests.items()}
        return classify(prepared(task.train, task.language), prepared(task.dev, task.language), tests, self._seeds)


def dictionaries(listed: Iterable[tuple[str, str]], vocabularies: Mapping[str, Vectors]) -> dict[Direction, Dictionary]:
    """For both directions of each file. A file with no direction has the one in which most of its pairs are known."""
    found: dict[Direction, Dictionary] = {}
    for path, label in listed:
        dictionary = Dictionary.read(input_path(path))
        if label:
            direction = languages.parse_direction(label, vocabularies, "the run")
        else:
            directions = [Direction(*pair) for pair in permutations(vocabularies, 2)]
            known = [len(dictionary.known(vocabularies[a], vocabularies[b])) for a, b in directions]
            direction = directions[known.index(max(known))]
        dictionary.rows(vocabularies[direction.source], vocabularies[direction.target])
        if direction in found:
            raise InputError(f"{found[direction].name} and {path} are both for {direction}; give one, or join them")
        found[direction] = dictionary
    backwards = {direction.reverse: dictionary.reversed() for direction, dictionary in found.items()}
    return found | {direction: dictionary for direction, dictionary in backwards.items() if direction not in found}


def _lexicons(texts: Texts) -> list[tuple[str, str]]:
    names = [f"{source}-{target}" for source, target in permutations(texts.files, 2)]
    paths = {texts.folder / f"lexicon.{name}{end}": name for name in names for end in ("", ".gz") if texts.folder}
    return [(str(path), name) for path, name in paths.items() if path.is_file()]


def _ratings(path: Path, label: str, vocabularies: Mapping[str, Vectors]) -> tuple[str, tuple[str, ...], list[Rating]]:
    """The set's name, its language or two, and its ratings. With no label, it is in the language that knows most."""
    ratings, name = read_ratings(path), Path(path.name.removesuffix(".gz")).stem
    if not label:
        known = {code: sum(a in words and b in words for a, b, _ in ratings) for code, words in vocabularies.items()}
        label = max(known, key=known.__getitem__)
    language = languages.find(label, vocabularies) if "-" not in label or _is_variety(label, vocabularies) else None
    return name, (language,) if language else languages.parse_direction(label, vocabularies, "the run"), ratings


def _is_variety(label: str, known: Mapping[str, Vectors]) -> bool:
    """Tells `pt-BR` from `pt-en`."""
    return languages.find(label.rpartition("-")[2], known) is None


def _task(folder: Path, label: str, texts: Texts) -> _Task:
    """With no direction, it trains on the first direction's source and tests on every language."""
    direction = languages.parse_direction(label, texts.files, "the run") if label else texts.directions[0]
    source, tested = direction.source, direction if label else texts.files
    train, dev = (read_labelled(folder, split, source) for split in ("train", "dev"))
    tests = {language: test for language in tested if (test := read_labelled(folder, "test", language))}
    if train is None or len(set(train.labels)) < 2 or not tests.keys() - {source}:
        raise InputError(
            f"{folder}: needs train.{source}.tsv with two labels or more, and test.{direction.target}.tsv; "
            "or files like train.LANG with train.LANG.labels"
        )
    if dev is None:
        dev = Labelled(*(column[::_DEV_STRIDE] for column in train))
        train = Labelled(*([item for at, item in enumerate(column) if at % _DEV_STRIDE] for column in train))
    return _Task(folder.name, source, train, dev, tests)
