"""What a config would ask of some chips, found by compiling its steps for as many virtual CPU devices."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from xljax.experiments.config import SavedConfig
from xljax.experiments.run import checked, stages
from xljax.runtime.chips import Chip
from xljax.runtime.costs import costs
from xljax.runtime.hardware import imagined
from xljax.runtime.mesh import MeshShape, requested
from xljax.runtime.progress import log
from xljax.training.program import Program, model_flops, positions
from xljax.training.stepper import Steps


@contextlib.contextmanager
def imagined_steps(config: ConfigDict, chip: Chip, devices: int) -> Iterator[Steps]:
    """The corpus is read and tokenised in a scratch folder, since sizes and shapes are derived from it."""
    config = checked(config)
    with imagined(chip, devices), requested(MeshShape(**config.mesh)), tempfile.TemporaryDirectory() as folder:
        yield stages(config).steps(config, Path(folder), SavedConfig(Path(folder), config))


def dry_run(config: ConfigDict, chip: Chip) -> dict[str, Any]:
    """Figures for each thing that the run trains, with as many chips as JAX has devices."""
    results = {}
    with imagined_steps(config, chip, jax.device_count()) as steps:
        for name, (task, batches) in steps.items():
            log.info("Compiling the step of %s", name)
            program = Program(task, batches.prototypes())
            weights = task.weights(program.state) or program.state
            results[name] = {
                "mesh": dict(program.mesh.shape),
                "parameters": sum(leaf.size for leaf in jax.tree.leaves(weights) if leaf.ndim),
                "state_bytes": sum(map(_bytes_on_a_device, jax.tree.leaves(program.state))),
                "steps": [_step(program, batch, chip) for batch in program.batches],
            }
    return results


def _step(program: Program, batch: Any, chip: Chip) -> dict[str, Any]:
    traced, turns = program.step(batch), positions(batch)
    compiled: Any = traced.lower().compile()
    memory, found = compiled.memory_analysis(), costs(compiled.as_text(), program.mesh.size, turns)
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    computing, communicating = found.seconds(chip)
    return {
        "batch": jax.tree.leaves(batch)[0].shape,
        "model_flops": model_flops(traced.jaxpr.jaxpr, turns),
        "device_bytes": held + memory.temp_size_in_bytes,
        "device_flops": found.flops,
        "collectives": found.collectives,
        "sent_bytes": found.sent_bytes,
        "projected_seconds": {"computing": computing, "communicating": communicating},
    }


def _bytes_on_a_device(leaf: Any) -> int:
    return jax.ShapeDtypeStruct(leaf.sharding.shard_shape(leaf.shape), leaf.dtype).size * leaf.dtype.itemsize
