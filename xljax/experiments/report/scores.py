"""A report's tables of results."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xljax.data.text import clean
from xljax.evaluation.scores import bleu_p_values
from xljax.evaluation.significance import t_test
from xljax.experiments.figures import figures
from xljax.experiments.report.runs import Run, without_folders
from xljax.experiments.testing import scored_lines
from xljax.report.page import Table

# Where each kind of run keeps the translations of its first stage.
_FIRST_STAGES = {
    "plain/hypotheses": "before fusion or context",
    "start/hypotheses": "phrase-based start",
    "hypotheses/untuned": "untuned",
    "hypotheses/round-0": "first table",
}
# By direction, the count of references and a checksum of the first one's letters: ALT's test set.
_ISOBE = "Isobe et al., ALT alone", "Isobe et al., with TED", "Isobe et al., with TED and BERT"
_PUBLISHED = {
    ("ja-vi", 1018, 0x51CDB115): dict(zip(_ISOBE, (4.73, 21.51, 23.61), strict=True)),
    ("vi-ja", 1018, 0x89D781A6): dict(zip(_ISOBE, (5.39, 18.32, 19.89), strict=True)),
}


class _Stage(NamedTuple):
    label: str
    results: dict[str, Any]
    hypotheses: Path


def tables(runs: Sequence[Run]) -> list[Table]:
    stages = [stage for run in runs for stage in _stages(run)]

    def having(kind: str) -> dict[str, list[_Stage]]:
        names = dict.fromkeys(name for stage in stages for name in stage.results.get(kind, {}))
        return {name: [stage for stage in stages if name in stage.results.get(kind, {})] for name in names}

    tested = [("test", *entry) for entry in having("test").items()]
    tested += [("dev", *entry) for entry in having("dev").items() if entry[0] not in having("test")]
    return [
        *(_translation(*entry) for entry in tested),
        *(_lexicon(*entry) for entry in having("bli").items()),
        *_alignments(runs),
        *_other_figures(stages),
        *_comparisons(runs),
    ]


def _stages(run: Run) -> Iterator[_Stage]:
    yield _Stage(run.name, run.results, run.folder / "hypotheses")
    baseline = run.results.get("baseline", {})
    place = next((place for place in _FIRST_STAGES if (run.folder / place).is_dir()), "baseline")
    vectors = {key: value for key, value in baseline.items() if key in ("bli", "similarity", "classification")}
    yield _Stage(f"{run.name}, first vectors", vectors, run.folder)
    others = {key: value for key, value in baseline.items() if key not in vectors}
    yield _Stage(f"{run.name}, {_FIRST_STAGES.get(place, place)}", others, run.folder / place)
    for name, results in run.results.get("variants", {}).items():
        yield _Stage(f"{run.name}, {name}", results, run.folder / "variants" / name / "hypotheses")


def _translation(split: str, direction: str, stages: list[_Stage]) -> Table:
    def lines(stage: _Stage, suffix: str = "") -> list[str]:
        return scored_lines(stage.hypotheses, split, direction, suffix)

    first, references = stages[0].results[split][direction], lines(stages[0], ".reference")
    alike = [stage for stage in stages if references and lines(stage) and lines(stage, ".reference") == references]
    language = first.get("language", direction.rpartition("-")[2])
    p_values = bleu_p_values([[lines(stage)] for stage in alike], references, language) if len(alike) > 1 else []
    cells = dict(zip((stage.label for stage in alike[1:]), map(_p_value, p_values), strict=True))
    rows, notes = [], [first["signature"] + "."]
    for stage in stages:
        scores = stage.results[split][direction]
        other_text = references and lines(stage, ".reference") not in ([], references)
        rows.append(_row(stage.label, scores, cells.get(stage.label, "another test set" if other_text else "")))
        if wrong := scores.get("wrong_context"):
            rows.append(_row(f"{stage.label}, wrong context", wrong, _p_value(wrong["bleu_p_value"])))
            notes.append("A wrong context is tested against the right one.")
        if seen := scores.get("lines_in_train"):
            notes.append(f"{seen:,} of {scores['lines']:,} lines are also in the training text of {stage.label}.")
    if p_values:
        notes.append("p is for BLEU against the first row, by paired bootstrap; * is p < 0.05.")
    letters = "".join(filter(str.isalnum, clean("".join(references[:1]))))
    if published := _PUBLISHED.get((direction, len(references), zlib.crc32(letters.encode()))):
        rows += [[label, f"{bleu:.2f}", "", ""] for label, bleu in published.items()]
        notes.append("The paper scores tokenised text, so its figures are only roughly comparable.")
    return _table(f"{split.title()} {direction}", ["", "BLEU", "chrF", "p"], rows, " ".join(dict.fromkeys(notes)))


def _row(label: str, scores: dict[str, Any], p_value: str) -> list[str]:
    return [label, f"{scores['bleu']:.2f}", f"{scores['chrf']:.2f}", p_value]


def _lexicon(direction: str, stages: list[_Stage]) -> Table:
    rows = []
    for stage in stages:
        scores = stage.results["bli"][direction]
        precisions = (f"{100 * scores[f'p_at_{rank}']:.1f}" for rank in (1, 5, 10))
        label = stage.label + ("" if scores.get("aligned", True) else " (NOT ALIGNED)")
        rows.append([label, *precisions, f"{scores['mrr']:.3f}", f"{scores['coverage']:.0%}"])
    return Table(f"Lexicon induction {direction}", ["", "P@1", "P@5", "P@10", "MRR", "Coverage"], rows)


def _alignments(runs: Sequence[Run]) -> list[Table]:
    rows = [
        [f"{run.name}, {pair}", "yes" if found["aligned"] else "NO", f"{found['agreement']:.2f}", found["init"]]
        for run in runs
        for pair, found in run.results.get("alignment", {}).items()
    ]
    return [Table("Word vectors", ["", "Aligned", "Agreement", "Seed"], rows)] if rows else []


def _other_figures(stages: list[_Stage]) -> list[Table]:
    found: dict[str, dict[str, list[float]]] = {}
    for stage in stages:
        for name, values in figures(stage.results):
            if not name.startswith(("bli ", "test ", "dev ")):
                found.setdefault(name, {})[stage.label] = values
    tables = []
    for name, by_stage in found.items():
        first = next(iter(by_stage.values()))
        rows = [
            [label, f"{np.mean(values):.3f}", "" if values is first else _p_value(t_test(values, first))]
            for label, values in by_stage.items()
        ]
        note = "p is against the first row, by Welch's t-test over seeds." if any(row[2] for row in rows) else ""
        tables.append(_table(without_folders(name[0].upper() + name[1:]), ["", "Score", "p"], rows, note))
    return tables


def _comparisons(runs: Sequence[Run]) -> Iterator[Table]:
    for run in runs:
        rows = [
            [
                without_folders(f"{variant}: {name}"),
                f"{c['before']:.3f}",
                f"{c['after']:.3f}",
                str(c["seeds"]),
                _p_value(c["p_value"]),
            ]
            for variant, changes in run.results.get("comparison", {}).items()
            for name, c in changes.items()
        ]
        if rows:
            yield _table(f"{run.name}, over all seeds", ["", "Before", "After", "Seeds", "p"], rows, "")


def _table(title: str, header: list[str], rows: list[list[str]], note: str) -> Table:
    """Without its last column, if that is empty."""
    width = len(header) - (not any(row[-1] for row in rows))
    return Table(title, header[:width], [row[:width] for row in rows], note)


def _p_value(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" + " *" * (value < 0.05)
