"""A small BERT with seeded weights, in Hugging Face's layout. Needs only NumPy and safetensors."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

SENTENCES = ["Hôm nay trời đẹp, phải không?", "きょうは晴れです。", "An unbelievable 😀 [MASK] test"]

_CHARACTERS = string.ascii_letters + ".,!?。！đơươạếìàứồấêô" + "".join(map(chr, range(0x3041, 0x3094)))
_WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "nay", "test", "##able"]
_WORDS += [prefix + character for character in dict.fromkeys(_CHARACTERS) for prefix in ("", "##")]


def write_tiny_bert(folder, seed=0, old_names=False):
    width, ffn, layers, positions = 16, 24, 2, 48
    random, tensors = np.random.RandomState(seed), {}

    def add(name, *shape, mean=0.0):
        tensors[name] = (mean + 0.4 * random.randn(*shape)).astype(np.float32)

    def add_norm(name):
        add(f"{name}.LayerNorm.{'gamma' if old_names else 'weight'}", width, mean=1)
        add(f"{name}.LayerNorm.{'beta' if old_names else 'bias'}", width)

    for table, rows in (("word", len(_WORDS)), ("position", positions), ("token_type", 2)):
        add(f"embeddings.{table}_embeddings.weight", rows, width)
    add_norm("embeddings")
    square = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
    shapes = dict.fromkeys(square, (width, width)) | {"intermediate.dense": (ffn, width), "output.dense": (width, ffn)}
    for layer in range(layers):
        for name, shape in shapes.items():
            add(f"encoder.layer.{layer}.{name}.weight", *shape)
            add(f"encoder.layer.{layer}.{name}.bias", shape[0])
        add_norm(f"encoder.layer.{layer}.attention.output")
        add_norm(f"encoder.layer.{layer}.output")

    folder.mkdir(exist_ok=True)
    named = {"bert." * old_names + name: tensor for name, tensor in tensors.items()}
    save_file(named, folder / "model.safetensors", metadata={"format": "pt"})
    config = {"model_type": "bert", "vocab_size": len(_WORDS), "hidden_size": width, "intermediate_size": ffn}
    config |= {"num_attention_heads": 2, "num_hidden_layers": layers, "max_position_embeddings": positions}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "vocab.txt").write_bytes("\n".join(_WORDS).encode())
    return folder
