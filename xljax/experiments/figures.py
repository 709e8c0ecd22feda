"""The figures of a run's results by which runs are compared."""

from collections.abc import Iterator
from typing import Any


def figures(stage: dict[str, Any]) -> Iterator[tuple[str, list[float]]]:
    """Each figure's name and its values: one, or one for each seed of a classifier."""
    for direction, scores in stage.get("bli", {}).items():
        yield from ((f"bli {direction} {key}", [scores[key]]) for key in ("mrr", "p_at_1"))
        yield f"bli {direction} cosine pair_mrr", [scores["cosine"]["pair_mrr"]]
    for label, sets in stage.get("similarity", {}).items():
        yield from ((f"similarity {label} {k}", [s["spearman"]]) for k, s in sets.items() if s["spearman"] is not None)
    for direction, sets in stage.get("classification", {}).items():
        yield from ((f"classification {direction} {name}", scores["seeds"]) for name, scores in sets.items())
    for split in ("test", "dev"):
        yield from ((f"{split} {name} bleu", [scores["bleu"]]) for name, scores in stage.get(split, {}).items())
    for direction, sets in stage.get("contrastive", {}).items():
        yield from ((f"contrastive {direction} {name} accuracy", [s["accuracy"]]) for name, s in sets.items())
