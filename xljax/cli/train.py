"""Train and evaluate a system, or resume one."""

import argparse
import time
from pathlib import Path

from xljax.cli.cluster import add_cluster_arguments, joined
from xljax.errors import InputError


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME[:paper]",
        help="multilingual, bert_fused, context, unmt, mapping, pbsmt, pseudo_corpus or a file",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--workdir", metavar="RUN", help="the run folder (default: runs/NAME); may be at gs://")
    parser.add_argument("--profile", action="store_true", help="trace a few steps of each training stage")
    add_cluster_arguments(parser)
    parser.epilog = (
        "Set any key with --config.KEY=VALUE, such as --config.data.dir=corpus --config.data.directions=ja-vi "
        "--config.train.minutes=10. With no data.dir, the run uses a synthetic demo corpus."
    )


def run(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.cli.results import run_lines
    from xljax.experiments.config import load_config
    from xljax.experiments.run import run as run_config
    from xljax.runtime.profiling import profiled

    overrides, workdir = parse_overrides(arguments.overrides), arguments.workdir or default_workdir(arguments.config)
    with joined(arguments) as prints, profiled(arguments.profile):
        results = run_config(load_config(arguments.config, overrides), workdir, started)
    if prints:
        print(*run_lines(results, workdir), sep="\n")


def default_workdir(spec: str) -> str:
    from xljax.experiments.config import split_preset

    name, preset = split_preset(spec)
    return f"runs/{Path(name).stem}" + ("" if preset == "default" else f"-{preset}")


def parse_overrides(words: list[str]) -> dict[str, str]:
    overrides, rest = {}, iter(words)
    for word in rest:
        if not word.startswith("--config."):
            raise InputError(f"unrecognised argument {word}; keys are set with --config.KEY=VALUE")
        key, equals, attached = word.removeprefix("--config.").partition("=")
        value = attached if equals else next(rest, None)
        if value is None or (not equals and value.startswith("--")):
            raise InputError(f"{word} has no value; write {word}=VALUE")
        overrides[key] = value
    return overrides
