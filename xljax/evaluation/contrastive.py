"""Contrastive accuracy: how often a model prefers the right translation to ones that ignore the context."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from xljax.data.documents import Window
from xljax.data.sheets import read_whole
from xljax.errors import InputError

_FORM = '{"source": [EARLIER, SENTENCE], "target": [EARLIER, RIGHT], "wrong": [WRONG]}'


class Item(NamedTuple):
    source: Window
    candidates: Sequence[Window]  # the right one first
    kind: str


def read_contrastive(path: Path) -> list[Item]:
    """Reads DiscEvalMT's JSON (Bawden et al. 2018), or else JSON Lines of our own form."""
    lines = read_whole(path)
    try:
        items = list(_disc_eval_items(json.loads("\n".join(lines))))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and lines and lines[0].strip() == "{":
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}); correct it") from None
        items = [_own_item(line, f"{path}, line {number}") for number, line in enumerate(lines, 1) if line.strip()]
    if not items:
        raise InputError(f"{path} has no items; write a line for each, as {_FORM}")
    return items


def _disc_eval_items(blocks: dict[str, Any]) -> Iterator[Item]:
    for block in blocks.values():
        # Anaphora shares a source among its pairs, and lexical choice has one for each.
        for example in block.get("examples") or [{"src": block["src"], "trg": pair} for pair in block["trg"]]:
            pair = example["trg"]
            candidates = [_texts(pair.get("correct") or pair["semi-correct"]), _texts(pair["incorrect"])]
            yield Item(_texts(example["src"]), candidates, pair.get("type") or block.get("type") or "")


def _own_item(line: str, place: str) -> Item:
    try:
        fields = json.loads(line)
        source, target, wrong = (_texts(fields[key]) for key in ("source", "target", "wrong"))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{place}: not a contrastive item; give DiscEvalMT's JSON, or lines like {_FORM}") from None
    if len(target) not in (1, len(source)):
        raise InputError(f"{place}: target must translate all {len(source)} sentences of source, or only the last")
    return Item(source, [target, *([*target[:-1], other] for other in wrong)], str(fields.get("kind", "")))


def _texts(value: object) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        raise TypeError
    "".join(texts).encode()  # JSON can spell half a character
    return texts


def contrastive_accuracy(
    items: Sequence[Item], score: Callable[[list[tuple[Window, Window]]], Sequence[float]]
) -> dict[str, Any]:
    """`score` gives the log-probability of each pair's last sentence. A tie is wrong."""
    scores = iter(score([(item.source, candidate) for item in items for candidate in item.candidates]))
    kinds = defaultdict(list)
    for item in items:
        right, *wrong = islice(scores, len(item.candidates))
        kinds[item.kind].append(right > max(wrong))

    def summary(outcomes: list[bool]) -> dict[str, Any]:
        return {"accuracy": sum(outcomes) / len(outcomes), "items": len(outcomes)}

    every = [outcome for outcomes in kinds.values() for outcome in outcomes]
    return summary(every) | {"kinds": {kind: summary(kinds[kind]) for kind in sorted(kinds) if kind}}
