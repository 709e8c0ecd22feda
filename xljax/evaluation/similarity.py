"""Word similarity: how well cosines follow people's ratings of pairs of words."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from xljax.data.sheets import filled, number, read_rows
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike

Rating = tuple[str, str, float]


def read_ratings(path: PathLike) -> list[Rating]:
    """Two words and a number on each line, after an optional header. Row numbers and other columns are ignored."""
    path = Path(path).expanduser()
    rows = {row.line: filled(row) for row in read_rows(path)}
    rows = {line: cells for line, cells in rows.items() if not cells[0].startswith("#") or _rating_column(cells[:3])}
    body = list(rows.values())[1:]
    if body and all(cells[0].isdecimal() and _rating_column(cells[1:]) and number(cells[2]) is None for cells in body):
        rows = {line: cells[cells[0].isdecimal() :] for line, cells in rows.items()}
    # One column for all rows, so that a missing rating or a word too many is noticed.
    columns = Counter(filter(None, map(_rating_column, reversed(rows.values()))))
    column, ratings = max(columns, key=columns.__getitem__, default=2), []
    for at, (line, cells) in enumerate(rows.items()):
        rating = number(cells[column]) if column < len(cells) else None
        if rating is not None and cells[1]:
            ratings.append((cells[0], cells[1], rating))
        elif at:
            raise InputError(
                f"{path}, line {line}: {' '.join(cells)[:60]!r} is not two words and a rating; correct or remove it"
            )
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


def _rating_column(cells: list[str]) -> int | None:
    return next((at for at in range(2, len(cells)) if number(cells[at]) is not None), None)
