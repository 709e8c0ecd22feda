"""A trained model in a run folder: `model.json`, `model.safetensors` and `tokenizer.model`."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from xljax.data.context import ContextForm
from xljax.data.languages import Direction
from xljax.data.tokenizer import Tokenizer
from xljax.errors import InputError
from xljax.models import Recurrent, Transformer
from xljax.runtime.files import read_json, write_arrays, write_json
from xljax.runtime.run_folder import PHRASES, check_format

TOKENIZER_FILE = "tokenizer.model"


@dataclasses.dataclass(frozen=True)
class BertReference:
    name: str
    layer: int
    fingerprint: str

    def require(self, fingerprint: str, name: str) -> None:
        if fingerprint != self.fingerprint:
            raise InputError(
                f"the BERT at {name} differs from the one that the model was trained with; "
                "give the original, or train a new model"
            )


@dataclasses.dataclass(frozen=True)
class ModelCard:
    architecture: dict[str, Any]  # the arguments of Transformer or, where the style is "lstm", of Recurrent
    directions: list[Direction]  # those that were asked for
    extra_directions: list[Direction]
    longest_source: int  # in tokens; longer lines are split
    length_ratio: float
    beam: int
    length_penalty: float
    bert: BertReference | None
    context: ContextForm

    def module(self, dtype: str = "float32") -> Transformer | Recurrent:
        kind = Recurrent if self.architecture["style"] == "lstm" else Transformer
        known = {field.name for field in dataclasses.fields(kind)}
        return kind(**{key: value for key, value in self.architecture.items() if key in known}, dtype=dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class SavedModel:
    card: ModelCard
    tokenizer: Tokenizer
    allowed: dict[str, np.ndarray]  # for each target language, the outputs that it is written with
    params: Any

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", dataclasses.asdict(self.card))
        write_arrays(
            folder / "model.safetensors", flatten_dict({"params": self.params, "allowed": self.allowed}, sep="/")
        )

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        check_format(folder)
        if (folder / PHRASES).is_dir():
            raise InputError(f"{folder} is a phrase-based run; give a neural one")
        if (folder / "monolingual").is_dir():
            raise InputError(f"{folder} has word vectors, not a model of sentences; use `xljax lookup` on it")
        if not (folder / "model.safetensors").exists():
            raise InputError(f"{folder} has no model yet; run its training command again to finish it")
        try:
            fields = read_json(folder / "model.json")
            arrays = unflatten_dict(safetensors.numpy.load_file(folder / "model.safetensors"), sep="/")
            tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
        except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{folder} has a missing or damaged model file ({error}); copy the whole folder again"
            ) from None
        fields |= {key: [Direction(*pair) for pair in fields[key]] for key in ("directions", "extra_directions")}
        fields["bert"] = fields["bert"] and BertReference(**fields["bert"])
        fields["context"] = ContextForm(**fields.get("context", {}))
        return cls(ModelCard(**fields), tokenizer, arrays["allowed"], arrays["params"])
