"""A report's curves, pictures, examples and configs."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xljax.data.text import clean
from xljax.experiments.report.runs import Run, without_folders
from xljax.experiments.testing import scored_lines
from xljax.report.curves import curves_svg
from xljax.report.page import Figure, Line, Table

# A chart's title, the metrics in it with a group for each one's label, and what it counts along.
_CHARTS = (
    ("Loss", r"(train|dev)/loss", "step"),
    ("Dev BLEU on pieces", r"dev/piece_bleu/(.+)", "step"),
    ("Round-trip BLEU", r"round_trip/bleu/(.+)", "step"),
    ("Dev BLEU", r"dev/(.+)/bleu", "round"),
    ("Mapping objective", r"(.+)/objective", "iteration"),
    ("P@1 by cosine", r"(.+)/p_at_1", "iteration"),
)
_STAGES = ("", "plain", "start", "rounds/*", "start/rounds/*", "monolingual/*", "start/monolingual/*")
_EXAMPLES, _LONGEST_EXAMPLE = 10, 600


def curves(runs: Sequence[Run]) -> list[Figure]:
    charts: dict[tuple[str, str], dict[str, list[tuple[float, float]]]] = {}
    for run in runs:
        for path in (path for stage in _STAGES for path in sorted(run.folder.glob(str(Path(stage, "metrics.jsonl"))))):
            are_vectors = path.parent.parent.name == "monolingual"
            stage = "word vectors" if are_vectors else "first stage" if path.parent == run.folder / "plain" else ""
            # A line with no end is still being written.
            rows = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
            for title, pattern, unit in _CHARTS:
                for row in rows:
                    for name, value in row.items():
                        if (found := re.fullmatch(pattern, name)) and math.isfinite(value):
                            label = f"{run.name} " * (len(runs) > 1) + (path.parent.name if are_vectors else found[1])
                            chart = charts.setdefault((", ".join(filter(None, (title, stage))), unit), {})
                            chart.setdefault(label, []).append((row["step"], value))
    return [
        Figure(title, curves_svg(chart, unit))
        for (title, unit), chart in charts.items()
        if sum(map(len, chart.values())) > 1
    ]


def pictures(runs: Sequence[Run], kind: str) -> list[Figure]:
    def order(path: Path) -> list[tuple[bool, int, str]]:
        return [(not part.isdecimal(), len(part) * part.isdecimal(), part) for part in path.stem.split(".")]

    def figure(run: Run, path: Path) -> Figure:
        title = [run.name] * (len(runs) > 1) + [path.stem.replace(".", " ")] * (kind == "attention")
        # Han characters take their shapes from the language.
        language = next((code for code in re.split("[.-]", path.stem) if code[:2] in ("ja", "zh", "ko")), "")
        return Figure(", ".join(title), path.read_bytes(), language)

    return [figure(run, path) for run in runs for path in sorted(run.folder.glob(f"{kind}/*.svg"), key=order)]


def translations(runs: Sequence[Run]) -> list[tuple[str, list[list[Line]]]]:
    """Runs that were scored on the same text share their examples."""
    found: dict[tuple[str, str], dict[tuple[str, str], list[Line]]] = {}
    for run in runs:
        for split in ("test", "dev"):
            for direction in run.results.get(split, {}):
                for source, translation, reference in _examples(run, split, direction):
                    languages = direction.split("-")
                    given = [Line("source", source, languages[0]), Line("reference", reference, languages[-1])]
                    lines = found.setdefault((split, direction), {}).setdefault((source, reference), given)
                    lines.append(Line(run.name if len(runs) > 1 else "translation", translation, languages[-1]))
    return [(f"{split.title()} {direction}", list(examples.values())) for (split, direction), examples in found.items()]


def _examples(run: Run, split: str, direction: str) -> list[list[str]]:
    """Evenly spaced through the set, or those in the results of a run that kept no sources."""
    sides = [scored_lines(run.folder / "hypotheses", split, direction, end) for end in (".source", "", ".reference")]
    rows = [row for row in zip(*sides, strict=False) if row[0].strip()]
    chosen = rows[:: max(1, len(rows) // _EXAMPLES)][:_EXAMPLES]
    chosen = chosen or [tuple(sample.values()) for sample in run.results["samples"].get(direction, ())]
    return [[clean(text[:_LONGEST_EXAMPLE]) + "…" * (len(text) > _LONGEST_EXAMPLE) for text in row] for row in chosen]


def neighbours(runs: Sequence[Run]) -> list[Table]:
    tables = []
    for run in runs:
        for direction, words in run.results.get("neighbours", run.results.get("samples", {})).items():
            if isinstance(words, dict):
                source, target = direction.split("-")
                rows = [[word, ", ".join(nearest)] for word, nearest in words.items()]
                title = f"{run.name}, " * (len(runs) > 1) + direction
                tables.append(Table(title, [source, target], rows, language=target, label_language=source))
    return tables


def configs(runs: Sequence[Run]) -> list[Table]:
    """The keys in which the runs differ, and those in which they don't."""
    keys = sorted({key for run in runs for key, value in run.config.items() if value not in (None, "")})
    differing = [key for key in keys if len({run.config.get(key) for run in runs}) > 1]
    apart = [[key, *(_shown(run.config.get(key)) for run in runs)] for key in differing]
    shared = [[key, _shown(runs[0].config[key])] for key in keys if key not in differing]
    tables = [
        Table("Where they differ", ["", *(run.name for run in runs)], apart, language="en"),
        Table("In common" if len(runs) > 1 else "As resolved", ["Key", "Value"], shared, language="en"),
    ]
    return [table for table in tables if table.rows]


def _shown(value: Any) -> str:
    return "" if value is None else without_folders(str(value))
