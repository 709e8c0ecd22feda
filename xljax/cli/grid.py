"""Train a config with every combination of some keys' values, and compare the results."""

import argparse
import json
from collections.abc import Iterator
from itertools import product
from typing import Any

from xljax.cli.cluster import add_cluster_arguments, joined
from xljax.cli.train import add_config_arguments, default_workdir, parse_overrides
from xljax.errors import InputError

_MARKS = ((0.01, "**"), (0.05, "*"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--workdir", metavar="FOLDER", help="where the runs go (default: runs/NAME-grid)")
    parser.add_argument(
        "--vary",
        action="append",
        nargs="+",
        default=[],
        metavar=("KEY", "VALUE"),
        help="a key and its values; repeat it for more keys, the last of which makes the columns",
    )
    parser.add_argument(
        "--baseline",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="one more system, to compare the others with (default: the first combination)",
    )
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="runs of each system (default: 1)")
    parser.add_argument("--json", action="store_true", help="print every figure and p-value as one object")
    add_cluster_arguments(parser)
    parser.epilog = "Set a key for all the runs with --config.KEY=VALUE."


def run(arguments: argparse.Namespace) -> None:
    vary = {key: values for key, *values in arguments.vary}
    if len(vary) < len(arguments.vary) or not all(vary.values()):
        raise InputError("--vary takes each key once, then its values, with spaces between: --vary model.width 128 256")
    if not all("=" in setting for setting in arguments.baseline):
        raise InputError("--baseline takes KEY=VALUE, such as --baseline context.sentences=0")
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.experiments.grid import run_grid

    with joined(arguments) as prints:
        summary = run_grid(
            arguments.config,
            arguments.workdir or f"{default_workdir(arguments.config)}-grid",
            vary,
            shared=parse_overrides(arguments.overrides),
            baseline=dict(setting.split("=", 1) for setting in arguments.baseline),
            seeds=arguments.seeds,
        )
    if prints:
        print(json.dumps(summary, indent=2, ensure_ascii=False) if arguments.json else "\n".join(grid_lines(summary)))


def grid_lines(summary: dict[str, Any]) -> Iterator[str]:
    """A table for each figure."""
    systems, vary = summary["systems"], summary["vary"]
    *row_keys, column_key = vary or [""]
    for name in dict.fromkeys(name for system in systems for name in system["figures"]):
        yield name
        yield f"{_label(systems[0]['keys'])}: {_cell(systems[0], name)}"
        rows = [[" ".join(row_keys), *(f"{column_key}={value}" for value in vary.get(column_key, ()))]]
        for values in product(*(vary[key] for key in row_keys)):
            wanted = [dict(zip(vary, (*values, last), strict=True)) for last in vary.get(column_key, ())]
            cells = (_cell(next(system for system in systems if system["keys"] == keys), name) for keys in wanted)
            rows.append([" ".join(map(str, values)), *cells])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows if vary)
        yield ""
    spread = f"Means of {summary['seeds']} seeds, ± their standard deviation. " if summary["seeds"] > 1 else ""
    yield f"{spread}Against the baseline, * is p < 0.05 and ** p < 0.01: by paired bootstrap for BLEU, else by t-test."


def _label(keys: dict[str, Any]) -> str:
    return " ".join(["baseline", *(f"{key}={value}" for key, value in keys.items())])


def _cell(system: dict[str, Any], name: str) -> str:
    from statistics import stdev

    if (figure := system["figures"].get(name)) is None:
        return "-"
    digits = 2 if name.endswith(" bleu") else 3
    spread = f" ± {stdev(figure['values']):.{digits}f}" if len(figure["values"]) > 1 else ""
    mark = next((mark for level, mark in _MARKS if figure["p_value"] is not None and figure["p_value"] < level), "")
    return f"{figure['mean']:.{digits}f}{spread}{mark}"
