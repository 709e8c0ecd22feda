"""What a corpus holds, and what training would leave out of it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xljax.data.context import ContextForm
from xljax.data.corpus import SPLITS, Corpus, Text, corpus_files
from xljax.data.locations import corpus_folder
from xljax.experiments.config import load_config
from xljax.experiments.nmt.dataset import Dataset
from xljax.experiments.nmt.settings import checked
from xljax.experiments.nmt.vocabulary import learn_tokenizer
from xljax.experiments.sources import Part, Sources, gather, gather_tests
from xljax.runtime.files import PathLike

_EXAMPLES = 5
_UNEVEN, _SLACK = 3, 10  # times the usual ratio of lengths; characters added to each, to spare short pairs


def survey(corpus: PathLike, directions: str = "", overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Reads the corpus as a run of `multilingual.py` with these keys would. Each finding lists its first lines."""
    keys = {"data.dir": corpus, "data.directions": directions, **(overrides or {})}
    config = checked(load_config("multilingual", keys))
    folder = corpus_folder(config.data.dir, config.data.directions)
    files = corpus_files(folder, (*SPLITS, "mono"))
    mono = [Text(path, code) for (split, code), path in files.items() if split == "mono" and code != "docids"]
    results: dict[str, Any] = {"mono": {text.language: _mono(text) for text in mono}}
    if mono and all(split != "train" for split, _ in files):
        sources = gather_tests(folder, Corpus(folder, ("mono",)).directions(config.data.directions))
        return results | _parallel(sources, None, mono)
    sources = gather(config)
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer, longest = learn_tokenizer(config, sources, None), config.data.max_length
        data = Dataset(Path(scratch), sources, tokenizer, None, context=ContextForm(), max_length=longest, seed=0)
        return results | _parallel(sources, data, mono) | {"held_out_as_dev": sources.held_out, "max_length": longest}


def _parallel(sources: Sources, data: Dataset | None, mono: list[Text]) -> dict[str, Any]:
    results: dict[str, Any] = {split: {} for split in SPLITS}
    for at, part in enumerate(sources.train + sources.dev + sources.test):
        sizes = [_characters(text) for text in (part.source, part.target)]
        findings = {"empty": ~part.filled, **_suspect(part, *sizes)}
        if data and part.split == "train":
            findings["too_long"] = part.filled & ~np.isin(np.arange(len(part.chosen)), data.train[at].lines)
        else:
            findings["in_train"] = sources.is_seen(part)
            same = [text.hashes for text in mono if text.language == part.target.language]
            findings["in_mono"] = np.isin(part.target.hashes, np.concatenate([np.zeros(0, np.uint64), *same]))
            findings["in_mono"] &= part.target.filled
        lengths = {"characters": [_spread(side[part.chosen]) for side in sizes]}
        lengths |= {"pieces": [*map(_spread, data.bitext(part).lengths(part.lines).T)]} if data else {}
        results[part.split][part.name] = {
            "lines": len(part.lines),
            "documents": len(part.documents) - 1,
            "lengths": {unit: dict(zip(part.direction, sides, strict=True)) for unit, sides in lengths.items()},
            "findings": {name: _finding(flags & part.chosen) for name, flags in findings.items()},
        }
    return results


def _mono(text: Text) -> dict[str, Any]:
    findings = {"empty": _finding(~text.filled), "repeated": _finding(_repeats(text.hashes) & text.filled)}
    lengths = {"characters": {text.language: _spread(_characters(text))}}
    return {"lines": len(text), "lengths": lengths, "findings": findings}


def _suspect(part: Part, source: np.ndarray, target: np.ndarray) -> dict[str, np.ndarray]:
    """Pairs that are kept, but that often mean a fault in the corpus."""
    ratios = np.log((target + _SLACK) / (source + _SLACK))
    usual = np.median(ratios[part.filled]) if part.filled.any() else 0
    flags = {
        "repeated": _repeats(part.hashes),
        "untranslated": part.source.hashes == part.target.hashes,
        "uneven": np.abs(ratios - usual) > np.log(_UNEVEN),
    }
    return {name: found & part.filled for name, found in flags.items()}


def _repeats(hashes: np.ndarray) -> np.ndarray:
    return ~np.isin(np.arange(len(hashes)), np.unique(hashes, return_index=True)[1])


def _characters(text: Text) -> np.ndarray:
    return np.fromiter(map(len, text), np.int32)


def _spread(lengths: np.ndarray) -> dict[str, int]:
    figures = np.quantile(lengths if len(lengths) else [0], [0.5, 0.99, 1], method="higher")
    return dict(zip(("median", "99%", "longest"), map(int, figures), strict=True))


def _finding(flags: np.ndarray) -> dict[str, Any]:
    return {"count": int(flags.sum()), "lines": (np.flatnonzero(flags)[:_EXAMPLES] + 1).tolist()}
