"""The report on one run or several."""

from collections.abc import Sequence

from xljax.experiments.report import scores, sections
from xljax.experiments.report.runs import Run, find_runs
from xljax.report.page import Section, page_html
from xljax.runtime.files import PathLike

REPORT = "report.html"


def report(folders: Sequence[PathLike]) -> bytes:
    """A page on these runs, or on the runs of these grids. The others are tested against the first."""
    return report_on(find_runs(folders))


def report_on(runs: Sequence[Run]) -> bytes:
    title = ", ".join(run.name for run in runs) if len(runs) < 4 else f"{len(runs)} runs"
    parts = [
        Section("Results", tables=scores.tables(runs)),
        Section("Training", figures=sections.curves(runs)),
        Section("Latent space", figures=sections.pictures(runs, "latent")),
        Section("Translations", examples=sections.translations(runs)),
        Section("Attention", figures=sections.pictures(runs, "attention")),
        Section("Nearest neighbours", tables=sections.neighbours(runs)),
        Section("Config", tables=sections.configs(runs), is_folded=True),
    ]
    return page_html(title, [f"{run.name}: " * (len(runs) > 1) + run.summary for run in runs], parts)
