"""Meshes, sharding rules, and what every config's programs become on hardware that isn't here."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import TINY, xljax
from hypothesis import given
from hypothesis import strategies as st
from jax.sharding import AbstractMesh, AxisType

from xljax import InputError
from xljax.data.batch import Batch, Collator, Example
from xljax.data.demo import write_demo
from xljax.decoding.search import search
from xljax.embeddings import csls, procrustes
from xljax.embeddings.linear import reweight
from xljax.evaluation.bli import ranks
from xljax.experiments.config import load_config
from xljax.experiments.dry_run import imagined_steps
from xljax.models import Bert, Recurrent, SharedEncoder, Transformer
from xljax.runtime.chips import CHIPS
from xljax.runtime.costs import costs
from xljax.runtime.hardware import imagined
from xljax.runtime.mesh import AXES, QUERIES, MeshShape
from xljax.runtime.rows import abstract_rows
from xljax.runtime.sharding import shardings
from xljax.training.program import Program, model_flops

POD = AbstractMesh((32, 4, 2), AXES, (AxisType.Auto,) * 3)
PLATFORMS = ("tpu", "cuda")
TOKENS = jnp.ones((1, 4), int)


@given(st.integers(1, 300), st.floats(0, 1e12), st.data())
def test_a_mesh_keeps_what_is_asked_and_divides_weights_only_as_memory_demands(devices, state, data):
    tensor = data.draw(st.sampled_from([None, *(n for n in range(1, devices + 1) if devices % n == 0)]))
    with imagined(CHIPS["tpu-v5e"], devices):
        shape = MeshShape(tensor=tensor).resolved(devices, state)
    rest = devices // (tensor or 1)
    enough = [n for n in range(1, rest + 1) if rest % n == 0 and state <= 4e9 * n * (tensor or 1)]
    assert np.prod(shape) == devices and shape[1:] == (min(enough, default=rest), tensor or 1)


def test_a_mesh_that_does_not_fit_is_refused():
    assert MeshShape(data=2).resolved(8) == (2, 4, 1)
    with pytest.raises(InputError, match=r"mesh\.fsdp=3 does not fit 8 devices"):
        MeshShape(fsdp=3).resolved(8)


@pytest.mark.parametrize("axes", [(1, 8, 1), (1, 2, 4)])
@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (Bert(), [TOKENS]),
        (Transformer(6543, style="classic"), [TOKENS, TOKENS]),
        (Recurrent(6543, width=512, context="hierarchical"), [TOKENS, TOKENS, None, TOKENS]),
        (SharedEncoder(50_008), [TOKENS, TOKENS]),
    ],
)
def test_every_models_weights_divide(model, inputs, axes):
    params = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    layout = shardings(AbstractMesh(axes, AXES), params)
    pairs = zip(jax.tree.leaves(params), jax.tree.leaves(layout), strict=True)
    held = sum(np.prod(sharding.shard_shape(leaf.shape)) for leaf, sharding in pairs)
    assert held <= 1.2 / 8 * sum(leaf.size for leaf in jax.tree.leaves(params))


def test_model_flops_count_loops_and_leave_out_the_optimiser():
    def function(x):
        x = jax.lax.scan(lambda y, _: (y @ x, None), x, length=3)[0]
        x = jax.lax.while_loop(lambda y: y[0, 0] > 0, lambda y: y @ y, x)
        with jax.named_scope("optimizer"):
            return x @ x

    assert model_flops(jax.make_jaxpr(function)(jnp.ones((5, 5))).jaxpr, turns=7) == (3 + 7) * 2 * 5**3


def test_costs_equal_xlas_own_count_of_flops_and_multiply_loops():
    def function(x, weights):
        return jax.lax.scan(lambda y, _: (y @ weights, None), x, length=6)[0]

    x, weights = jnp.ones((40, 64)), jnp.ones((64, 64))
    once = jax.jit(jnp.matmul).lower(x, weights).cost_analysis()["flops"]
    assert costs(jax.jit(function).lower(x, weights).compile().as_text(), 1).flops == 6 * once


@pytest.mark.parametrize(
    "groups", ["{{0,1,2,3},{4,5,6,7}}", "[2,4]<=[8]", "mesh['a'=2,'b'=2,'c'=2] {'b','c'}", "mesh['a'=8] {'a':(2)4}"]
)
def test_a_collective_sends_what_a_ring_does(groups):
    program = (
        "ENTRY %main (x: f32[100]) -> f32[100] {\n  %x = f32[100]{0} parameter(0)\n"
        f"  ROOT %sum = f32[100]{{0}} all-reduce(%x), replica_groups={groups}, use_global_device_ids=true\n}}\n"
    )
    assert costs(program, 8).sent_bytes == 2 * 3 / 4 * 400


def products(text):
    return re.findall(r"stablehlo\.dot_general.*", text)


def lowered(traced):
    """For each platform, with a check that the devices never wait for the host."""
    for platform in PLATFORMS:
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "mhlo.num_partitions = 256" in text and products(text)
        assert not re.search(r"callback|infeed|outfeed|stablehlo\.(send|recv)|lapack", text)
        yield text


def test_a_program_with_a_callback_does_not_lower_for_an_abstract_pod():
    def function(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), x.dtype), x.sum()) * x @ x.T

    with pytest.raises(ValueError, match="require devices"):
        list(lowered(jax.jit(function).trace(abstract_rows(POD, np.ones((128, 2))))))


@pytest.mark.parametrize("function", [csls, procrustes, reweight, lambda x, y: ranks(x, y, jnp.arange(len(x)))])
def test_mapping_and_its_scores_lower_for_a_pod_at_the_highest_precision(function):
    mesh = AbstractMesh((256,), (QUERIES,), (AxisType.Auto,))
    side = jax.ShapeDtypeStruct((5000, 64), jnp.float32, sharding=jax.NamedSharding(mesh, jax.P()))
    with jax.sharding.use_abstract_mesh(mesh):
        for text in lowered(jax.jit(function).trace(side, side)):
            assert all("precision = [HIGHEST, HIGHEST]" in line for line in products(text))


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    write_demo(folder, train=100, held_out=10, mono=300)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("name", ["multilingual", "bert_fused", "context", "unmt", "mapping", "pbsmt", "pseudo_corpus"])
def test_every_configs_step_and_decoder_lower_for_a_pod(texts, tiny_bert, name, preset):
    keys = {"data.dir": texts, "data.directions": "en-vi", "data.extra": ""}
    if "model" in load_config(name):
        keys |= {"model.encoder_layers": 1, "model.decoder_layers": 1, "data.segmentations": 1, "mono.shapes": 1}
    keys |= {"bert.name": tiny_bert, "bert.layer": 1} if name == "bert_fused" else {}
    with imagined_steps(load_config(f"{name}:{preset}", keys), CHIPS["tpu-v5e"], 256) as steps:
        task, batches = [*steps.values()][-1]
        program = Program(task, batches.prototypes(), lambda _: POD)
        for batch in program.batches:
            assert len(list(lowered(program.step(batch)))) == 2
        if "translation" in steps:
            model, batch = getattr(task, "supervised", task).model, program.batches[0]
            if not isinstance(batch, Batch):
                example = Example(np.ones(8, int), np.ones(8, int))
                batch = abstract_rows(POD, Collator(np.zeros(2))([[example]], (8, 8)))
            outputs = jax.eval_shape(lambda p, b: model.apply({"params": p}, *b), program.state.params, batch).shape[-1]
            traced = search.trace(model, program.state.params, batch, np.ones(outputs, bool), beam=5, alpha=1, ratio=2)
            assert len(list(lowered(traced))) == 2


@pytest.mark.slow
def test_a_dry_run_shows_that_fsdp_leaves_each_of_eight_devices_an_eighth(texts):
    keys = TINY | {"data.dir": texts, "model.width": 128, "train.batch_tokens": 4096}
    arguments = "plan", "--config=multilingual", "--json", *(f"--config.{key}={value}" for key, value in keys.items())
    copied, divided = (
        json.loads(xljax(*arguments, *more)[1])["translation"] for more in ([], ["--config.mesh.fsdp=8"])
    )
    assert copied["mesh"] == {"data": 8, "fsdp": 1, "tensor": 1} and copied["state_bytes"] >= 12 * copied["parameters"]
    assert divided["state_bytes"] <= 1.2 / 8 * copied["state_bytes"]
    step = copied["steps"][0]
    # Each gradient goes twice round a ring of 8, and an embedding's may do so for each of its three uses.
    assert 1 <= step["sent_bytes"] / (2 * 7 / 8 * 4 * copied["parameters"]) < 2
    assert step["model_flops"] / 8 < step["device_flops"] < step["model_flops"] / 2
    assert divided["steps"][0]["device_bytes"] < step["device_bytes"]
