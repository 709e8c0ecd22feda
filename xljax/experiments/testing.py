"""Scores a translator on dev and test sets."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from xljax.data.documents import Context, misplaced
from xljax.data.languages import Direction
from xljax.data.text import read_lines
from xljax.evaluation.scores import score
from xljax.experiments.sources import Part, say_if_one_document
from xljax.runtime import hosts
from xljax.runtime.files import write_bytes
from xljax.runtime.progress import log
from xljax.serving.translator import Translator

_SAMPLES = 3


def tested(
    translator: Translator,
    parts: Iterable[Part],
    seen: Callable[[Part], int] | None = None,
    folder: Path | None = None,
) -> dict[str, Any]:
    """Scores by split and direction, and samples. `seen` counts the lines that were trained on."""
    results: dict[str, Any] = {"test": {}}
    samples = {}
    for part in parts:
        log.info("Translating %s %s", part.split, part.name)
        sources, references = (part.read(read_lines(text.path)) for text in (part.source, part.target))
        contexts = part.contexts(translator.context_sentences)
        say_if_one_document(part, translator.context_sentences)
        hypotheses = _translated(translator, part.direction, contexts, sources)
        systems = {"": hypotheses}
        if (wrong := misplaced(contexts)) != contexts:
            systems[".wrong-context"] = _translated(translator, part.direction, wrong, sources)
        if folder:
            for suffix, lines in (systems | {".source": sources, ".reference": references}).items():
                write_bytes(
                    folder / f"{part.split}.{part.name}{suffix}", "".join(f"{line}\n" for line in lines).encode()
                )
        scores, *misled = hosts.once(partial(score, list(systems.values()), references, part.direction.target))
        scores |= {"language": part.direction.target, "lines": len(sources)}
        scores |= {"lines_in_train": seen(part)} if seen else {}
        scores |= {"wrong_context": misled[0]} if misled else {}
        results.setdefault(part.split, {})[part.name] = scores
        rows = islice(zip(sources, hypotheses, references, strict=True), _SAMPLES)
        samples[part.name] = [dict(zip(("source", "translation", "reference"), row, strict=True)) for row in rows]
    return results | {"samples": samples}


def scored_lines(folder: Path, split: str, direction: str, suffix: str = "") -> list[str]:
    """What `tested` wrote: translations, or their ".source" or ".reference". Empty if the file has gone."""
    path = folder / f"{split}.{direction}{suffix}"
    return list(read_lines(path)) if path.exists() else []


def _translated(translator: Translator, direction: Direction, contexts: list[Context], lines: list[str]) -> list[str]:
    def translate(own: range) -> list[str]:
        chosen = slice(own.start, own.stop)
        return translator.translate_after(contexts[chosen], lines[chosen], source=direction.source, to=direction.target)

    return hosts.divided(translate, range(len(lines)))
