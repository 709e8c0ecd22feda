"""Results as they are printed."""

import shlex
from collections.abc import Iterator
from typing import Any

from xljax.data.text import clean


def run_lines(results: dict[str, Any], workdir: str) -> Iterator[str]:
    return (_mapping_lines if "alignment" in results else _translation_lines)(results, shlex.quote(workdir))


def bli_line(scores: dict[str, Any]) -> str:
    figures = "  ".join(f"P@{k} {100 * scores[f'p_at_{k}']:.2f}" for k in (1, 5, 10))
    line = f"{scores['retrieval']}  {figures}  MRR {scores['mrr']:.3f}"
    if "cosine" in scores:
        line += f"  (cosine P@1 {100 * scores['cosine']['p_at_1']:.2f})"
    line += f"  coverage {scores['coverage']:.1%}, {scores['words']:,} words"
    return line + ("" if scores.get("aligned", True) else "  NOT ALIGNED")


def alignment_line(direction: str, report: dict[str, Any]) -> str:
    verdict = "aligned" if report["aligned"] else "NOT ALIGNED"
    evidence = f"agreement {report['agreement']:.2f}"
    if report["held_out_p_at_1"] is not None:
        evidence += f", {report['held_out_p_at_1']:.0%} of held-out seed pairs"
    return f"{direction} {verdict}: {evidence}, {report['init']} seed, {report['supervision']}"


def _translation_lines(results: dict[str, Any], workdir: str) -> Iterator[str]:
    for direction, samples in results["samples"].items():
        for sample in samples:
            yield from (f"{direction} {label + ':':<12} {clean(text)}" for label, text in sample.items())
            yield ""
    yield from _demo_notice(results)
    for label, stage in (("baseline ", results.get("baseline", {})), ("", results)):
        for split in ("test", "dev"):
            for direction, scores in stage.get(split, {}).items():
                seen = scores["lines_in_train"]
                note = f"  ({seen} of {scores['lines']} lines are also in train)" if seen else ""
                figures = f"BLEU {scores['bleu']:.2f}  chrF {scores['chrf']:.2f}"
                yield f"{label}{split} {direction}  {figures}  {scores['signature']}{note}"
    target = next(iter(results["samples"])).rpartition("-")[2]
    yield f"\nTo use the model: xljax translate {workdir} --to {target} < input > output"


def _mapping_lines(results: dict[str, Any], workdir: str) -> Iterator[str]:
    for direction, samples in results["samples"].items():
        yield from (f"{direction} {word}: {', '.join(translations)}" for word, translations in samples.items())
        yield ""
    yield from _demo_notice(results)
    yield from (alignment_line(direction, report) for direction, report in results["alignment"].items())
    yield from (f"bli {direction}  {bli_line(scores)}" for direction, scores in results["bli"].items())
    for label, sets in results["similarity"].items():
        for name, scores in sets.items():
            correlation = "none" if scores["spearman"] is None else f"{scores['spearman']:.3f}"
            yield f"similarity {label} {name}  Spearman {correlation}  coverage {scores['coverage']:.1%}"
    for direction, sets in results["classification"].items():
        for name, scores in sets.items():
            accuracy, deviation, majority = (100 * scores[key] for key in ("accuracy", "deviation", "majority"))
            test = "" if scores["p_value"] is None else f", p = {scores['p_value']:.2g}"
            figures = f"{accuracy:.1f} ± {deviation:.1f}  (majority {majority:.1f}{test})"
            yield f"classification {direction} {name}  {figures}"
    yield f"\nTo look up words: xljax lookup {workdir} WORD"


def _demo_notice(results: dict[str, Any]) -> Iterator[str]:
    if results["data"]["synthetic"]:
        yield "Scores on the synthetic demo corpus:"
