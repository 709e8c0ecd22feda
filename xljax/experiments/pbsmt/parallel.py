"""A supervised run's text: each language's whole, and the pairs of each direction."""

from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.corpus import Text, corpus_files
from xljax.data.languages import Direction
from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.texts import more_text
from xljax.experiments.pbsmt.texts import LanguageText, take_given_models
from xljax.experiments.sources import Part, gather
from xljax.phrase.sentences import Sentences
from xljax.runtime.files import atomic

_TUNING_TOKENS = 40_000


class Pairs(NamedTuple):
    source: Sentences
    target: Sentences
    counts: dict[str, int]  # of those used and those left out


class ParallelText:
    """Making one reads and checks every input."""

    def __init__(self, config: ConfigDict, folder: Path, saved: SavedConfig) -> None:
        self._config, self.sources = config, gather(config)
        saved.require_unchanged("the corpus", self.sources.fingerprint)
        files: dict[str, list[Path]] = {name: [] for direction in self.sources.directions for name in direction}
        # Each side of each corpus is counted once, however many directions it serves.
        self._lines: dict[tuple[Path, bytes], slice] = {}
        counts: Counter[str] = Counter()
        for part in self.sources.train:
            for side in (part.source, part.target):
                if (name := languages.find(side.language, files)) and _key(side, part) not in self._lines:
                    files[name].append(_written(folder / "data" / f"train-{len(self._lines)}.{name}", side, part))
                    self._lines[_key(side, part)] = slice(counts[name], counts[name] + len(part.lines))
                    counts[name] += len(part.lines)
        for path, name in self._monolingual(list(files)):
            files[name].append(path)
        self.texts = {name: LanguageText(config, folder, saved, name, paths, False) for name, paths in files.items()}
        take_given_models(config, self.texts.values())
        self.train = {direction: self._train(direction) for direction in self.sources.directions}
        self.dev = {part.direction: self._dev(part) for part in self.sources.dev}

    def _monolingual(self, names: list[str]) -> list[tuple[Path, str]]:
        folders = dict.fromkeys(part.source.path.parent for part in self.sources.train)
        listed = [corpus_files(folder, ["mono"]) for folder in folders if self._config.data.use == "both"]
        found = [(path, languages.find(code, names)) for files in listed for (_, code), path in files.items()]
        for path, code in more_text(self._config):
            if languages.find(code, names) is None:
                raise InputError(f"data.mono has {path}:{code}, but the run's languages are {', '.join(names)}")
            found.append((path, languages.find(code, names)))
        return [(path, name) for path, name in dict.fromkeys(found) if name]

    def _train(self, direction: Direction) -> Pairs:
        """From every corpus of these two languages, whichever way round it was named."""
        keys = dict.fromkeys(
            (_key(source, part), _key(target, part))
            for part in self.sources.train
            for source, target in ((part.source, part.target), (part.target, part.source))
            if tuple(languages.find(side.language, self.texts) for side in (source, target)) == direction
        )
        source, target = (
            Sentences.joined(self.texts[name].lines[self._lines[key[at]]] for key in keys)
            for at, name in enumerate(direction)
        )
        pairs = self._usable(source, target)
        if not len(pairs.source):
            raise InputError(
                f"every {direction} pair is empty or over phrase.max_length words; put a sentence on each line"
            )
        return pairs

    def _dev(self, part: Part) -> Pairs:
        """As many as are worth tuning on."""
        sides = zip(part.direction, (part.source, part.target), strict=True)
        source, target, counts = self._usable(
            *(self.texts[name].numbered(part.read(iter(side))) for name, side in sides)
        )
        some = slice(None, None, 1 + len(source.tokens) // _TUNING_TOKENS)
        return Pairs(source[some], target[some], counts)

    def _usable(self, source: Sentences, target: Sentences) -> Pairs:
        filled = np.minimum(source.lengths, target.lengths) > 0
        used = filled & (np.maximum(source.lengths, target.lengths) <= self._config.phrase.max_length)
        counts = {"pairs": int(used.sum()), "empty": int((~filled).sum()), "too_long": int((filled & ~used).sum())}
        return Pairs(source[used], target[used], counts)


def _key(side: Text, part: Part) -> tuple[Path, bytes]:
    return side.path, part.chosen.tobytes()


def _written(path: Path, side: Text, part: Part) -> Path:
    """Only the lines that are trained on, spaced as the main corpus is."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines(f"{line}\n".encode() for line in compress(side, part.chosen))
    return path
