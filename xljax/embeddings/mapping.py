"""From each language's vectors to one shared space."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from xljax.embeddings.alignment import Aligner, MappingSettings
from xljax.embeddings.coarse import SEED_PAIRS
from xljax.embeddings.dictionary import Dictionary, DictionaryLike
from xljax.embeddings.linear import Maps, normalise
from xljax.embeddings.seeds import identical_pairs
from xljax.embeddings.shared_space import SharedSpace
from xljax.embeddings.subword_table import SubwordTable
from xljax.embeddings.transform import Transform, mean_direction, through_pivot
from xljax.embeddings.vectors import Vectors, require_same_width
from xljax.errors import InputError
from xljax.runtime.progress import log
from xljax.runtime.workers import one_lapack_thread

Watch = Callable[[str, int, float, Transform, Transform], object]  # language, iteration, objective, its and the pivot's


def map_vectors(
    vectors: Mapping[str, Vectors],
    settings: MappingSettings = MappingSettings(),  # noqa: B008 (it is frozen)
    *,
    dictionaries: Mapping[str, DictionaryLike] | None = None,
    subwords: Mapping[str, SubwordTable] | None = None,
    watch: Watch = lambda *progress: None,
    in_place: bool = False,
) -> SharedSpace:
    """Aligns each language with the last, which is the pivot. `dictionaries` are seeds from a language to it.

    `in_place` saves memory by overwriting the given matrices.
    """
    *others, pivot = vectors
    if not others or (dictionaries or {}).keys() - set(others):
        raise InputError("give vectors for two languages or more, and dictionaries only for those before the last")
    seeds = {name: _seeds(vectors[name], vectors[pivot], (dictionaries or {}).get(name), settings) for name in others}
    means = {name: mean_direction(side.matrix) for name, side in vectors.items()}

    def align(name: str) -> tuple[Maps, dict[str, Any]]:
        def transforms(iteration: int, objective: float, maps: Maps) -> None:
            own, pivots = (Transform(means[side], np.asarray(m)) for side, m in zip((name, pivot), maps, strict=True))
            watch(name, iteration, objective, own, pivots)

        log.info("Mapping %s to %s", name, pivot)
        pairs, sides = np.concatenate(seeds[name]), []
        for side, column in zip((name, pivot), pairs.T, strict=True):
            rows = np.union1d(np.arange(min(settings.words, len(vectors[side]))), column)
            column[:] = np.searchsorted(rows, column)
            sides.append(normalise(vectors[side].matrix[rows], means[side]))
        given, identical = np.split(pairs, [len(seeds[name][0])])
        maps, report = Aligner(sides[0], sides[1], given, identical, settings, transforms).align()
        if not report["aligned"]:
            log.warning(
                "%s and %s did NOT align from any seed, so their translations are probably meaningless. "
                "Give a seed dictionary of some hundreds of pairs, or more text on like subjects",
                name,
                pivot,
            )
        return maps, report

    with one_lapack_thread():
        found = {name: align(name) for name in others}
    matrices, common = through_pivot([maps for maps, _ in found.values()])
    transforms = {
        name: Transform(means[name], np.asarray(m)) for name, m in zip(vectors, [*matrices, common], strict=True)
    }
    mapped = {
        name: Vectors(side.words, transforms[name](side.matrix, side.matrix if in_place else None))
        for name, side in vectors.items()
    }
    return SharedSpace(mapped, transforms, dict(subwords or {}), {name: report for name, (_, report) in found.items()})


def _seeds(
    source: Vectors, target: Vectors, dictionary: DictionaryLike | None, settings: MappingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The dictionary's pairs and the identical words that may be used, each as [pair, 2]."""
    require_same_width(source, target)
    if min(len(source), len(target)) < 2:
        raise InputError("mapping needs at least 2 words on each side")
    none = np.empty((0, 2), np.int32)
    given = none if dictionary is None else Dictionary.of(dictionary).rows(source, target)
    identical = none if settings.init == "unsupervised" else identical_pairs(source, target)[:SEED_PAIRS]
    if settings.init == "identical" and not len(identical):
        raise InputError("no word is spelt alike on both sides; use the unsupervised seed, or give a dictionary")
    return given, identical
