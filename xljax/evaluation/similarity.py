"""Word similarity: how well cosines follow people's ratings of pairs of words."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from xljax.embeddings.dictionary import read_fields
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike

Rating = tuple[str, str, float]


def read_ratings(path: PathLike) -> list[Rating]:
    """Two words and a number on each line, after an optional header."""
    path, ratings = Path(path).expanduser(), []
    for at, fields in enumerate(read_fields(path)):
        rating = next(filter(math.isfinite, map(_number, fields[2:])), None)
        if rating is not None:
            ratings.append((fields[0], fields[1], rating))
        elif at and not fields[0].startswith("#"):
            raise InputError(f"{path}: {' '.join(fields)[:60]!r} is not two words and a rating; correct or remove it")
    if not ratings:
        raise InputError(f"{path} has no ratings; write two words and a number on each line")
    return ratings


def word_similarity(vectors: Vectors, ratings: list[Rating], second: Vectors | None = None) -> dict[str, Any]:
    """Correlations over the pairs whose words are known; None where there is none to compute.

    `second` holds the second word of each pair, if that is in another language.
    """
    from scipy import stats

    second = vectors if second is None else second
    known = [(vectors[a], second[b], rating) for a, b, rating in ratings if a in vectors and b in second]
    cosines = [float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30)) for a, b, _ in known]
    given = [rating for _, _, rating in known]
    varied = len(set(cosines)) > 1 and len(set(given)) > 1
    return {
        "spearman": float(stats.spearmanr(cosines, given).statistic) if varied else None,
        "pearson": float(stats.pearsonr(cosines, given).statistic) if varied else None,
        "coverage": len(known) / len(ratings),
    }


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
