"""The text that a neural model starts on: real sentences, and a phrase-based system's translations of them."""

from itertools import compress
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from xljax.data.corpus import Text
from xljax.data.text import chunked
from xljax.experiments.sources import Part
from xljax.runtime import hosts
from xljax.runtime.files import atomic
from xljax.runtime.progress import progress
from xljax.serving.phrases import PhraseEngine

_LINES_AT_ONCE = 20_000


def pseudo_parallel(config: ConfigDict, folder: Path, engine: PhraseEngine, mono: Part) -> Part:
    """For the direction that `mono` teaches. It is a corpus folder of its own, and is written once."""
    source, target = mono.direction
    sides = [Text(folder / mono.name / f"train.{language}", language) for language in (source, target)]
    if not sides[0].path.exists():
        lines = np.random.default_rng(config.seed).permutation(mono.lines)[: config.phrase.pseudo_sentences]
        chosen = compress(mono.target, np.isin(np.arange(len(mono.chosen)), lines))
        system, done = engine.system(target=source, source=target).having(beam=config.phrase.beam), 0
        with (
            atomic(sides[0].path) as made_path,
            atomic(sides[1].path) as real_path,
            made_path.open("wb") as made,
            real_path.open("wb") as real,
            progress(f"Translating {mono.direction.reverse} by phrases", len(lines)) as report,
        ):
            for chunk in chunked(filter(engine.fits, chosen), _LINES_AT_ONCE * hosts.count()):
                for file, text in ((real, chunk), (made, hosts.divided(system.translate, chunk))):
                    file.write("".join(f"{line}\n" for line in text).encode())
                report(done := done + len(chunk))
    count = len(sides[0])
    return Part("train", mono.name, mono.direction, sides[0], sides[1], np.ones(count, bool), np.array([0, count]))
