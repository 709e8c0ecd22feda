"""Scores a translator on dev and test sets."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from xljax.data.text import read_lines
from xljax.evaluation.scores import score
from xljax.experiments.sources import Part
from xljax.runtime.files import write_bytes
from xljax.runtime.progress import log
from xljax.serving.translator import Translator

_SAMPLES = 3


def tested(translator: Translator, parts: Iterable[Part], seen: Callable[[Part], int], folder: Path) -> dict[str, Any]:
    """Scores by split and direction, and samples. `seen` counts the lines that were trained on."""
    results: dict[str, Any] = {"test": {}}
    samples = {}
    for part in parts:
        log.info("Translating %s %s", part.split, part.name)
        sources, references = (part.read(read_lines(text.path)) for text in (part.source, part.target))
        hypotheses = translator.translate(sources, source=part.direction.source, to=part.direction.target)
        write_bytes(folder / f"{part.split}.{part.name}", "".join(f"{h}\n" for h in hypotheses).encode())
        counts = {"lines": len(sources), "lines_in_train": seen(part)}
        (scores,) = score([hypotheses], references, part.direction.target)
        results.setdefault(part.split, {})[part.name] = scores | counts
        rows = islice(zip(sources, hypotheses, references, strict=True), _SAMPLES)
        samples[part.name] = [dict(zip(("source", "translation", "reference"), row, strict=True)) for row in rows]
    return results | {"samples": samples}
