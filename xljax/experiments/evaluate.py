"""Scores a finished run on text that it was not set up with."""

from collections.abc import Sequence
from typing import Any

from xljax.data.corpus import Corpus
from xljax.data.languages import Direction, find
from xljax.data.locations import corpus_folder
from xljax.errors import InputError
from xljax.evaluation.latent import FEWEST_PAIRS
from xljax.experiments.latent import BEST, pictured
from xljax.experiments.nmt.discourse import contrasted, read_sets
from xljax.experiments.sources import Part, gather_tests
from xljax.experiments.testing import tested
from xljax.runtime.files import PathLike, user_path
from xljax.serving.translator import Translator


def evaluate(
    translator: Translator,
    corpus: PathLike | None = None,
    contrastive: Sequence[PathLike] = (),
    *,
    source: str | None = None,
    to: str | None = None,
    split: str = "test",
) -> dict[str, Any]:
    """Results in the form of `results.json`, for the translator's directions from `source` into `to`."""
    directions = translator.directions(source, to)
    if contrastive and len(directions) > 1:
        raise InputError(f"this model translates {', '.join(map(str, directions))}; choose one with --from and --to")
    sets = read_sets([(str(path), "") for path in contrastive], directions)
    parts = [] if corpus is None else _parts(corpus, split, directions)
    return contrasted(translator, sets) | ({split: tested(translator, parts)[split]} if parts else {})


def latent_space(
    translator: Translator,
    corpus: PathLike,
    plots: PathLike | None = None,
    *,
    source: str | None = None,
    to: str | None = None,
    split: str = "dev",
) -> dict[str, Any]:
    """The same for the figures on the encoder's vectors. A picture for each pair of languages goes in `plots`."""
    parts = _parts(corpus, split, translator.directions(source, to))
    found = pictured(translator, parts, user_path(plots) if plots else None, BEST)
    if not found:
        raise InputError(f"{parts[0].source.path} has under {FEWEST_PAIRS} distinct pairs of lines; give some hundreds")
    return {"latent": {name: {BEST: figures} for name, figures in found.items()}}


def _parts(corpus: PathLike, split: str, directions: list[Direction]) -> list[Part]:
    folder = corpus_folder(corpus, ",".join(map(str, directions)), split)
    present = Corpus(folder, (split,)).languages
    covered = [direction for direction in directions if all(find(language, present) for language in direction)]
    if not (parts := getattr(gather_tests(folder, covered), split)):
        raise InputError(f"{corpus} needs lines in {split}.{directions[0].source} and {split}.{directions[0].target}")
    return parts
