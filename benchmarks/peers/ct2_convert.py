"""Eole's model as CTranslate2's, whose own converter refuses rotary positions: ct2_convert.py EOLE_MODEL OUT"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2 import specs
from safetensors.numpy import load_file

folder, out = map(Path, sys.argv[1:])
weights, shape = load_file(folder / "model.00.safetensors"), json.loads((folder / "config.json").read_text())["model"]
shared = {"num_heads": shape["heads"], "rotary_dim": 0, "rotary_interleave": False}
encoder = specs.TransformerEncoderSpec(shape["encoder"]["layers"], **shared)
decoder = specs.TransformerDecoderSpec(shape["decoder"]["layers"], **shared)


def norm(spec, name):
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]


def attention(spec, name, *groups):
    for linear, group in zip(spec.linear, (*groups, ["final_linear"]), strict=True):
        linear.weight = np.concatenate([weights[f"{name}.{part}.weight"] for part in group])


for side, name in ((encoder, "encoder"), (decoder, "decoder")):
    side.scale_embeddings = False
    norm(side.layer_norm, f"{name}.layer_norm")
    for number, layer in enumerate(side.layer):
        at = f"{name}.transformer_layers.{number}"
        norm(layer.self_attention.layer_norm, f"{at}.input_layernorm")
        attention(layer.self_attention, f"{at}.self_attn", ["linear_query", "linear_keys", "linear_values"])
        norm(layer.ffn.layer_norm, f"{at}.post_attention_layernorm")
        layer.ffn.linear_0.weight = weights[f"{at}.mlp.gate_up_proj.weight"]
        layer.ffn.linear_1.weight = weights[f"{at}.mlp.down_proj.weight"]
        if side is decoder:
            norm(layer.attention.layer_norm, f"{at}.precontext_layernorm")
            attention(layer.attention, f"{at}.context_attn", ["linear_query"], ["linear_keys", "linear_values"])
encoder.embeddings[0].weight = weights["src_emb.embeddings.weight"]
decoder.embeddings.weight = decoder.projection.weight = weights["tgt_emb.embeddings.weight"]
decoder.projection.bias = weights["generator.bias"]

model, vocabularies = specs.TransformerSpec(encoder, decoder), json.loads((folder / "vocab.json").read_text())
model.register_source_vocabulary(vocabularies["src"])
model.register_target_vocabulary(vocabularies["tgt"])
model.validate()
model.optimize()
out.mkdir(parents=True, exist_ok=True)
model.save(str(out))
shutil.copy(folder / "pieces.model", out)
