"""Each variant's figures beside those that it set out to improve, over all seeds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from xljax.evaluation.significance import t_test
from xljax.experiments.figures import figures


def compare(trials: Sequence[dict[str, Any]]) -> dict[str, dict[str, dict[str, Any]]]:
    """By variant and figure: the means before and after, and Welch's p-value where there are several seeds."""
    found: dict[str, dict[str, tuple[list[float], list[float]]]] = defaultdict(lambda: defaultdict(lambda: ([], [])))
    for trial in trials:
        # New vectors are compared with the first vectors, and a new translator with the first translator.
        before = dict(figures(trial["baseline"] | {"test": trial["test"]}))
        for name, stage in {trial["augmented"]: trial | {"test": {}}, **trial["variants"]}.items():
            for figure, values in figures(stage):
                if figure in before:
                    found[name][figure][0].extend(before[figure])
                    found[name][figure][1].extend(values)
    return {name: {figure: _change(*pair) for figure, pair in pairs.items()} for name, pairs in found.items()}


def _change(before: list[float], after: list[float]) -> dict[str, Any]:
    means = {"before": float(np.mean(before)), "after": float(np.mean(after))}
    return means | {"seeds": len(after), "p_value": t_test(after, before)}
