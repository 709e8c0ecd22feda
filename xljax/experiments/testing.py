"""Scores a translator on dev and test sets."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from xljax.data.documents import misplaced
from xljax.data.text import read_lines
from xljax.evaluation.scores import score
from xljax.experiments.sources import Part, say_if_one_document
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
        languages: dict[str, Any] = {"source": part.direction.source, "to": part.direction.target}
        hypotheses = translator.translate_after(contexts, sources, **languages)
        systems = {"": hypotheses}
        if (wrong := misplaced(contexts)) != contexts:
            systems[".wrong-context"] = translator.translate_after(wrong, sources, **languages)
        if folder:
            for suffix, lines in (systems | {".reference": references}).items():
                write_bytes(
                    folder / f"{part.split}.{part.name}{suffix}", "".join(f"{line}\n" for line in lines).encode()
                )
        scores, *misled = score(list(systems.values()), references, part.direction.target)
        scores |= {"language": part.direction.target, "lines": len(sources)}
        scores |= {"lines_in_train": seen(part)} if seen else {}
        scores |= {"wrong_context": misled[0]} if misled else {}
        results.setdefault(part.split, {})[part.name] = scores
        rows = islice(zip(sources, hypotheses, references, strict=True), _SAMPLES)
        samples[part.name] = [dict(zip(("source", "translation", "reference"), row, strict=True)) for row in rows]
    return results | {"samples": samples}
