"""Each variant's figures beside those that it set out to improve, over all seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xljax.evaluation.significance import t_test


def compare(trials: Sequence[dict[str, Any]]) -> dict[str, dict[str, dict[str, Any]]]:
    """By variant and figure: the means before and after, and Welch's p-value where there are several seeds."""
    found: dict[str, dict[str, tuple[list[float], list[float]]]] = defaultdict(lambda: defaultdict(lambda: ([], [])))
    for trial in trials:
        # New vectors are compared with the first vectors, and a new translator with the first translator.
        before = dict(_figures(trial["baseline"] | {"test": trial["test"]}))
        for name, stage in {trial["augmented"]: trial | {"test": {}}, **trial["variants"]}.items():
            for figure, values in _figures(stage):
                if figure in before:
                    found[name][figure][0].extend(before[figure])
                    found[name][figure][1].extend(values)
    return {name: {figure: _change(*pair) for figure, pair in figures.items()} for name, figures in found.items()}


def _figures(stage: dict[str, Any]) -> Iterator[tuple[str, list[float]]]:
    for direction, scores in stage.get("bli", {}).items():
        yield from ((f"bli {direction} {key}", [scores[key]]) for key in ("mrr", "p_at_1"))
        yield f"bli {direction} cosine pair_mrr", [scores["cosine"]["pair_mrr"]]
    for label, sets in stage.get("similarity", {}).items():
        yield from ((f"similarity {label} {k}", [s["spearman"]]) for k, s in sets.items() if s["spearman"] is not None)
    for direction, sets in stage.get("classification", {}).items():
        yield from ((f"classification {direction} {name}", scores["seeds"]) for name, scores in sets.items())
    yield from ((f"test {direction} bleu", [scores["bleu"]]) for direction, scores in stage.get("test", {}).items())


def _change(before: list[float], after: list[float]) -> dict[str, Any]:
    means = {"before": float(np.mean(before)), "after": float(np.mean(after))}
    return means | {"seeds": len(after), "p_value": t_test(after, before)}
