"""What a run reports of its use of context, beyond BLEU."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.data.languages import Direction, parse_directions
from xljax.data.text import clean
from xljax.errors import InputError
from xljax.evaluation.contrastive import Item, contrastive_accuracy, read_contrastive
from xljax.experiments.sources import Part, Sources
from xljax.experiments.values import Entry, entries
from xljax.runtime.files import write_bytes
from xljax.runtime.remote import input_path
from xljax.serving.translator import Translator

ContrastiveSets = dict[Direction, dict[str, list[Item]]]


def contrastive_sets(config: ConfigDict, sources: Sources) -> ContrastiveSets:
    """Those that `eval.contrastive` names, or else the corpus's own."""
    if listed := entries(config, "eval.contrastive"):
        return read_sets(listed, sources.directions)
    own = {direction: sources.folder / f"contrastive.{direction}" for direction in sources.directions}
    return {direction: {"test": read_contrastive(path)} for direction, path in own.items() if path.exists()}


def read_sets(listed: list[Entry], directions: list[Direction]) -> ContrastiveSets:
    sets: ContrastiveSets = {}
    for name, label in listed:
        languages = sorted({language for direction in directions for language in direction})
        chosen = parse_directions(label, languages, "the model") if label else directions
        if len(chosen) != 1 or chosen[0] not in directions:
            raise InputError(
                f"{name} must be for one of {', '.join(map(str, directions))}; write {name}:{directions[0]}"
            )
        path, found = input_path(name), sets.setdefault(chosen[0], {})
        found[name if path.stem in found else path.stem] = read_contrastive(path)
    return sets


def contrasted(translator: Translator, sets: ContrastiveSets) -> dict[str, Any]:
    def accuracy(direction: Direction, items: list[Item]) -> dict[str, Any]:
        return contrastive_accuracy(items, lambda pairs: translator.score(pairs, to=direction.target))

    scores = {str(d): {name: accuracy(d, items) for name, items in named.items()} for d, named in sets.items()}
    return {"contrastive": scores} if scores else {}


def draw_attention(translator: Translator, parts: list[Part], samples: dict[str, Any], folder: Path) -> None:
    """Without context, one picture of a sample that is already translated, since each costs a compilation."""
    for part in parts if translator.context_sentences else parts[:1]:
        if translator.context_sentences:
            lines, translation = _fullest_window(part, translator.context_sentences), None
        else:
            by_length = sorted((s for s in samples[part.name] if clean(s["source"])), key=lambda s: len(s["source"]))
            lines, translation = ([by_length[0]["source"]], by_length[0]["translation"]) if by_length else ([], None)
        if lines:
            picture = translator.attention(lines, translation=translation, to=part.direction.target)
            write_bytes(folder / f"{part.split}.{part.name}.svg", picture)


def _fullest_window(part: Part, sentences: int) -> list[str]:
    """A line of middling length that has as much context as any, after that context."""
    pairs = zip(part.contexts(sentences), part.read(iter(part.source)), strict=True)
    windows = [[*context, line] for context, line in pairs if line]
    most = max(map(len, windows), default=0)
    fullest = sorted((window for window in windows if len(window) == most), key=lambda window: len(window[-1]))
    return fullest[len(fullest) // 2] if fullest else []
