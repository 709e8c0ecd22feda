"""Which monolingual lines a neural run learns from, and which it holds out."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.corpus import Joined, Text, corpus_files
from xljax.data.languages import Direction
from xljax.data.spacing import Respacer
from xljax.errors import InputError
from xljax.experiments.mapping.texts import more_text
from xljax.experiments.sources import Part, Sources
from xljax.runtime.progress import log

_MOST_HELD_OUT = 400


def mono_parts(
    files: Mapping[str, Sequence[Path]],
    directions: Sequence[Direction],
    spaced_like: Mapping[str, Text] | None = None,
    *,
    holds_out: bool = False,
) -> tuple[list[Part], list[Part]]:
    """For each direction, its target's text as both sides: the lines to learn from, and those held out.

    A language's files are spaced as its text in `spaced_like` is, or else as the first of them.
    """
    texts = {}
    for language in {direction.target for direction in directions}:
        own = [Text(path, language) for path in files[language]]
        model = (spaced_like or {}).get(language, own[0])
        spaced = [t if t is model else dataclasses.replace(t, respace=Respacer.learn(model, t)) for t in own]
        texts[language] = Joined(own[0].path, language, parts=spaced)
    learnt, held_out = [], []
    for direction in directions:
        text = texts[direction.target]
        if text.filled.sum() < 2:
            raise InputError(f"{text.path} has under 2 lines of text; put one sentence on each line")
        held = _held_out(text) if holds_out else np.zeros(len(text), bool)
        part = Part("mono", str(direction), direction, text, text, held, np.array([0, len(text)]))
        learnt.append(dataclasses.replace(part, chosen=text.filled & part.without(held)))
        held_out += [part] * holds_out
    return learnt, held_out


def with_mono(config: ConfigDict, sources: Sources) -> Sources:
    """A supervised run's sources with its monolingual text, and the reverse directions that will translate that."""
    targets = {
        part.direction.target: part.target for part in sources.train[::-1] if part.direction in sources.directions
    }
    beside = [(path, code) for (_, code), path in corpus_files(sources.folder, ["mono"]).items() if code != "docids"]
    beside = [(path, code) for path, code in beside if languages.find(code, targets)]
    if config.data.use == "parallel":
        if beside and config.data.dir:
            log.info("%s is not read; data.use=both would learn from it by back-translation", beside[0][0])
        return sources
    files: dict[str, list[Path]] = {}
    for path, code in beside + more_text(config):
        if (language := languages.find(code, targets)) is None:
            raise InputError(
                f"data.mono has {path}:{code}, but only a target's text can be back-translated: {', '.join(targets)}"
            )
        files.setdefault(language, []).append(path)
    if not files:
        raise InputError(
            f"data.use is both, but {sources.folder} has no mono.{next(iter(targets))}; add it or data.mono"
        )
    directions = [direction for direction in sources.directions if direction.target in files]
    # BERT can't read text in a step, so a fused model learns to write sources without it, whatever else it learns.
    trained = set() if config.bert.fusion != "none" else {part.direction for part in sources.train}
    reverses = [part.reversed() for part in sources.train if part.direction in directions]
    helpers = [part for part in reverses if part.direction not in trained]
    return dataclasses.replace(sources, train=sources.train + helpers, mono=mono_parts(files, directions, targets)[0])


def _held_out(text: Text) -> np.ndarray:
    """The same lines whatever the seed, so that runs can be compared."""
    usable = np.flatnonzero(text.filled)
    lines = np.random.default_rng(0).choice(usable, np.clip(len(usable) // 20, 1, _MOST_HELD_OUT), replace=False)
    return np.isin(np.arange(len(text)), lines)
