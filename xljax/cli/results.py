"""Results as they are printed."""

import shlex
from collections.abc import Iterator
from typing import Any

from xljax.data.text import clean

METRICS = (("bleu", "BLEU"), ("chrf", "chrF"))


def run_lines(results: dict[str, Any], workdir: str) -> Iterator[str]:
    for direction, samples in results["samples"].items():
        yield from (_word_samples if isinstance(samples, dict) else _sentence_samples)(direction, samples)
    if results["data"]["synthetic"]:
        yield "Scores on the synthetic demo corpus:"
    for number, stage in enumerate(results.get("rounds", ())):
        if stage["dev"]:
            yield f"round {number} dev  " + "  ".join(
                f"{name} BLEU {s['bleu']:.2f}" for name, s in stage["dev"].items()
            )
    stages = {"baseline ": results.get("baseline", {}), "": results}
    stages |= {f"{name} ": stage for name, stage in results.get("variants", {}).items()}
    for label, stage in stages.items():
        yield from (label + line for line in (*translation_lines(stage), *_vector_lines(stage)))
    yield from _pseudo_corpus_lines(results)
    yield from latent_lines(results)
    yield ""
    yield f"The report is {workdir.rstrip('/')}/report.html"
    if "alignment" in results:
        yield f"To look up words: xljax lookup {shlex.quote(workdir)} WORD"
    if "test" in results:
        source, _, target = next(iter(results["samples"] or results["alignment"])).partition("-")
        yield f"To use the model: xljax translate {shlex.quote(workdir)} --from {source} --to {target} < input > output"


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


def _word_samples(direction: str, samples: dict[str, list[str]]) -> Iterator[str]:
    yield from (f"{direction} {word}: {', '.join(translations)}" for word, translations in samples.items())
    yield ""


def _sentence_samples(direction: str, samples: list[dict[str, str]]) -> Iterator[str]:
    for sample in samples:
        yield from (f"{direction} {label + ':':<12} {clean(text)}" for label, text in sample.items())
        yield ""


def translation_lines(stage: dict[str, Any]) -> Iterator[str]:
    for split in ("test", "dev"):
        for direction, scores in stage.get(split, {}).items():
            seen = scores.get("lines_in_train")
            note = f"  ({seen} of {scores['lines']} lines are also in train)" if seen else ""
            figures = f"BLEU {scores['bleu']:.2f}  chrF {scores['chrf']:.2f}"
            yield f"{split} {direction}  {figures}  {scores['signature']}{note}"
            if wrong := scores.get("wrong_context"):
                cells = (f"{label} {wrong[key]:.2f} (p = {wrong[f'{key}_p_value']:.3f})" for key, label in METRICS)
                yield f"{split} {direction} with a wrong context  {'  '.join(cells)}"
    for direction, sets in stage.get("contrastive", {}).items():
        for name, scores in sets.items():
            kinds = "".join(f"  {kind}: {100 * part['accuracy']:.1f}" for kind, part in scores["kinds"].items())
            figure = f"accuracy {100 * scores['accuracy']:.1f} of {scores['items']} items"
            yield f"contrastive {direction} {name}  {figure}{kinds}"


def latent_lines(results: dict[str, Any]) -> Iterator[str]:
    for pair, moments in results.get("latent", {}).items():
        for moment, figures in moments.items():
            yield (
                f"latent {pair} {moment:>6}  nearest is the translation {figures['nearest_is_translation']:.1%}  "
                f"language probe {figures['language_probe']:.1%}  "
                f"language is {figures['language_in_first_component']:.1%} of the first component"
            )


def _vector_lines(stage: dict[str, Any]) -> Iterator[str]:
    # Beside a translator's scores, the verdict must not seem to be on the translator.
    subject = "word vectors " * ("test" in stage)
    yield from (subject + alignment_line(*entry) for entry in stage.get("alignment", {}).items())
    yield from (f"bli {direction}  {bli_line(scores)}" for direction, scores in stage.get("bli", {}).items())
    for label, sets in stage.get("similarity", {}).items():
        for name, scores in sets.items():
            correlation = "none" if scores["spearman"] is None else f"{scores['spearman']:.3f}"
            yield f"similarity {label} {name}  Spearman {correlation}  coverage {scores['coverage']:.1%}"
    for direction, sets in stage.get("classification", {}).items():
        for name, scores in sets.items():
            accuracy, deviation, majority = (100 * scores[key] for key in ("accuracy", "deviation", "majority"))
            figures = f"{accuracy:.1f} ± {deviation:.1f}  (majority {majority:.1f}{_p_value(scores)})"
            yield f"classification {direction} {name}  {figures}"


def _pseudo_corpus_lines(results: dict[str, Any]) -> Iterator[str]:
    for language, ratios in results.get("diversity", {}).items():
        yield f"diversity {language}  types per token {ratios['real']:.3g} real, {ratios['pseudo']:.3g} pseudo"
    for variant, figures in results.get("comparison", {}).items():
        for name, change in figures.items():
            seeds = "1 seed" if change["seeds"] == 1 else f"{change['seeds']} seeds"
            yield f"{variant} {name}  {change['before']:.3f} → {change['after']:.3f}  ({seeds}{_p_value(change)})"


def _p_value(scores: dict[str, Any]) -> str:
    return "" if scores["p_value"] is None else f", p = {scores['p_value']:.2g}"
