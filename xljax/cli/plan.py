"""A dry run: a config's parameters, memory, FLOPs and projected step time on chips that you need not have."""

import argparse
import json
import os
from collections.abc import Iterator
from typing import Any

from xljax.cli.train import add_config_arguments, parse_overrides
from xljax.errors import InputError
from xljax.runtime.chips import CHIPS, Chip

_MOST_DEVICES = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--chip", choices=CHIPS, default="tpu-v5e", help="(default: tpu-v5e)")
    parser.add_argument("--devices", type=int, default=8, metavar="N", help="how many chips (default: 8)")
    parser.add_argument("--json", action="store_true", help="print every figure as one object")
    parser.epilog = "Set any key with --config.KEY=VALUE, such as --config.mesh.fsdp=8."


def run(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.devices <= _MOST_DEVICES:
        raise InputError(f"--devices must be from 1 to {_MOST_DEVICES:,}, not {arguments.devices}")
    os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=str(arguments.devices))
    # Nothing will run, so the machine code needn't be good.
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
    from xljax.experiments.config import load_config
    from xljax.experiments.dry_run import dry_run

    chip = CHIPS[arguments.chip]
    results = dry_run(load_config(arguments.config, parse_overrides(arguments.overrides)), chip)
    print(json.dumps(results, indent=2) if arguments.json else "\n".join(plan_lines(results, arguments.chip, chip)))


def plan_lines(results: dict[str, Any], name: str, chip: Chip) -> Iterator[str]:
    if not results:
        yield "This config trains on CPU cores alone, so it asks nothing of any chip."
    for stage, found in results.items():
        mesh = " × ".join(f"{size} {axis}" for axis, size in found["mesh"].items())
        yield f"{stage}: {found['parameters'] / 1e6:,.2f}M parameters on {name}, {mesh}"
        yield f"  weights and optimiser: {found['state_bytes'] / 1e6:,.1f} MB a device"
        for step in found["steps"]:
            computing, communicating = (1e3 * seconds for seconds in step["projected_seconds"].values())
            verdict = "" if step["device_bytes"] <= chip.memory else ", which does NOT fit"
            shape = " × ".join(map(str, step["batch"]))
            yield f"  a step on {shape}: {step['model_flops'] / 1e9:,.1f} GFLOP in the model"
            yield f"    memory: {step['device_bytes'] / 1e9:,.2f} of a device's {chip.memory / 1e9:g} GB{verdict}"
            yield (
                f"    each device: {step['device_flops'] / 1e9:,.1f} GFLOP, "
                f"and {step['sent_bytes'] / 1e6:,.1f} MB sent in {step['collectives']:,} collectives"
            )
            yield f"    projected: {computing:,.2f} ms computing + {communicating:,.2f} ms communicating"
