"""A model's latent space, on parallel text that it only looks at."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.errors import InputError
from xljax.evaluation.latent import FEWEST_PAIRS, analyse
from xljax.experiments.sources import Part
from xljax.report.latent import latent_svg
from xljax.runtime.files import read_json, write_bytes, write_json
from xljax.serving.translator import Translator

BEST = "best"
_MOST_PAIRS = 1000


def moments(config: ConfigDict) -> list[str]:
    """The steps in `eval.latent`, in order, and then the model that is kept."""
    listed = set(config.eval.latent.lower().replace(",", " ").split())
    if wrong := [word for word in listed if word != BEST and not word.isdecimal()]:
        raise InputError(f"eval.latent has {wrong[0]!r}; write steps and {BEST}, as in 1000,50000,{BEST}")
    return [*map(str, sorted(set(map(int, listed - {BEST})))), *listed & {BEST}]


def pictured(translator: Translator, parts: Sequence[Part], folder: Path | None, moment: str) -> dict[str, Any]:
    """The figures for each pair of languages that has enough lines. Its picture goes in `folder`."""
    results: dict[str, Any] = {}
    for part in parts:
        (source, target), pairs = part.direction, _distinct_pairs(part)
        if f"{target}-{source}" in results or len(pairs) < FEWEST_PAIRS:
            continue
        # Both sides get the same tag, which would otherwise give the language away.
        sides = zip(zip(*pairs, strict=True), part.direction, strict=True)
        latent = analyse(*(translator.encode(lines, language=language, to=target) for lines, language in sides))
        results[part.name] = latent.figures | {"variance": latent.variance, "pairs": len(pairs)}
        if folder:
            title = f"{part.name}, " + ("the kept model" if moment == BEST else f"step {int(moment):,}")
            write_bytes(folder / f"{part.name}.{moment}.svg", latent_svg(latent, part.direction, title))
    return results


def record(translator: Translator, parts: Sequence[Part], run: Path, moment: str) -> None:
    write_json(run / "latent" / f"{moment}.json", pictured(translator, parts, run / "latent", moment))


def recorded(config: ConfigDict, run: Path) -> dict[str, Any]:
    """For `results.json`: the figures by pair of languages, and by moment."""
    results: dict[str, Any] = {}
    for moment in moments(config):
        path = run / "latent" / f"{moment}.json"
        for name, figures in read_json(path).items() if path.exists() else ():
            results.setdefault(name, {})[moment] = figures
    return {"latent": results} if results else {}


def _distinct_pairs(part: Part) -> list[tuple[str, str]]:
    """A sentence that recurs would have several nearest neighbours, of which only one counts as right."""
    by_source = {source: target for source, target in part.read(zip(part.source, part.target, strict=True)) if source}
    return [(source, target) for target, source in {t: s for s, t in by_source.items() if t}.items()][:_MOST_PAIRS]
