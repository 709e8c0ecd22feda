"""Reads a BERT in Hugging Face's layout, from a folder or the hub."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import tokenizers

from xljax.data.text import read_lines
from xljax.errors import InputError
from xljax.models import Bert
from xljax.runtime.files import read_json, user_path

_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "vocab.txt"]


def locate(name: str) -> Path:
    """The folder `name`, or else the hub's model of that name, which is downloaded only once."""
    folder = user_path(name)
    if not folder.is_dir():
        import huggingface_hub as hub

        try:
            weights = hub.try_to_load_from_cache(name, "model.safetensors")
            whole = isinstance(weights, str) and any(
                Path(weights).with_name(n).exists() for n in ("tokenizer.json", "vocab.txt")
            )
            folder = Path(str(weights)).parent if whole else Path(hub.snapshot_download(name, allow_patterns=_FILES))
        except Exception as error:  # the hub's client raises those of its HTTP library too
            raise InputError(
                f"BERT {name!r} is not a folder, and the hub did not give it ({type(error).__name__}); "
                "check the name and the network, or give a folder"
            ) from None
    for choices in (["config.json"], ["model.safetensors"], ["tokenizer.json", "vocab.txt"]):
        if not any((folder / choice).exists() for choice in choices):
            raise InputError(f"{folder} has no {' or '.join(choices)}; save the BERT with `save_pretrained`")
    return folder


def load_bert(folder: Path, layers: int | None = None) -> tuple[Bert, dict[str, Any]]:
    """The module and its parameters, up to layer `layers` or the last, whichever comes first."""
    config = read_json(folder / "config.json")
    kind = config.get("model_type", "bert"), config.get("hidden_act", "gelu")
    if (*kind, config.get("position_embedding_type", "absolute")) != ("bert", "gelu", "absolute"):
        raise InputError(f"{folder} holds a {kind[0]} model with {kind[1]}; fusion needs a standard BERT")
    model = Bert(
        vocabulary=config["vocab_size"],
        width=config["hidden_size"],
        ffn=config["intermediate_size"],
        heads=config["num_attention_heads"],
        layers=min(layers or config["num_hidden_layers"], config["num_hidden_layers"]),
        max_positions=config["max_position_embeddings"],
        epsilon=config.get("layer_norm_eps", 1e-12),
    )
    try:
        with safetensors.safe_open(folder / "model.safetensors", "np") as file:
            return model, _parameters(file, model.layers)
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(f"{folder / 'model.safetensors'} is not a whole BERT ({error}); download it again") from None


def _parameters(file: Any, layers: int) -> dict[str, Any]:
    stored = file.keys()
    names = {name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): name for name in stored}

    def tensor(name: str) -> np.ndarray:
        return file.get_tensor(names[name]).astype(np.float32, copy=False)

    def norm(name: str) -> dict[str, np.ndarray]:
        return {"scale": tensor(f"{name}.LayerNorm.weight"), "bias": tensor(f"{name}.LayerNorm.bias")}

    def linear(*parts: str) -> dict[str, np.ndarray]:
        weight, bias = (np.concatenate([tensor(f"{part}.{kind}") for part in parts]) for kind in ("weight", "bias"))
        return {"kernel": weight.T, "bias": bias}

    params = {
        "words": {"embedding": tensor("embeddings.word_embeddings.weight")},
        "positions": {"embedding": tensor("embeddings.position_embeddings.weight")},
        "token_type": tensor("embeddings.token_type_embeddings.weight")[0],
        "embedding_norm": norm("embeddings"),
    }
    for layer in range(layers):
        at = f"encoder.layer.{layer}"
        params |= {
            f"qkv_{layer}": linear(*(f"{at}.attention.self.{part}" for part in ("query", "key", "value"))),
            f"attention_out_{layer}": linear(f"{at}.attention.output.dense"),
            f"attention_norm_{layer}": norm(f"{at}.attention.output"),
            f"ffn_in_{layer}": linear(f"{at}.intermediate.dense"),
            f"ffn_out_{layer}": linear(f"{at}.output.dense"),
            f"ffn_norm_{layer}": norm(f"{at}.output"),
        }
    return params


def load_wordpiece(folder: Path) -> Any:
    if (folder / "tokenizer.json").exists():
        return tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    settings = read_json(folder / "tokenizer_config.json") if (folder / "tokenizer_config.json").exists() else {}
    description = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
            "strip_accents": settings.get("strip_accents"),
            "lowercase": settings.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: index for index, word in enumerate(read_lines(folder / "vocab.txt"))},
        },
    }
    return tokenizers.Tokenizer.from_str(json.dumps(description)).compile()
