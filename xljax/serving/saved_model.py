"""A trained model in a run folder: `model.json`, `model.safetensors` and `tokenizer.model`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from xljax.data.context import ContextForm
from xljax.data.languages import Direction
from xljax.data.tokenizer import Tokenizer
from xljax.errors import InputError
from xljax.models import Recurrent, SharedEncoder, Transformer
from xljax.runtime.files import read_json, write_arrays, write_json
from xljax.runtime.run_folder import PHRASES, check_format

if TYPE_CHECKING:
    from xljax.serving.word_tokenizer import WordPair

TOKENIZER_FILE = "tokenizer.model"
WORD_MODEL = "shared_lstm"  # the style that has a vocabulary of words for each language
_KINDS = {"lstm": Recurrent, WORD_MODEL: SharedEncoder}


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
    architecture: dict[str, Any]  # a style, and the arguments of its module
    directions: list[Direction]  # those that were asked for
    extra_directions: list[Direction]
    longest_source: int  # in tokens; longer lines are split
    length_ratio: float
    beam: int
    length_penalty: float
    bert: BertReference | None
    context: ContextForm

    def module(self, target: str, dtype: str = "float32") -> nn.Module:
        """What translates into `target`."""
        kind, arguments = _KINDS.get(self.architecture["style"], Transformer), dict(self.architecture)
        if kind is SharedEncoder:
            arguments["target"] = arguments["languages"].index(target)
        known = {field.name for field in dataclasses.fields(kind)}
        return kind(**{key: value for key, value in arguments.items() if key in known}, dtype=dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class SavedModel:
    card: ModelCard
    tokenizer: "Tokenizer | WordPair"
    allowed: dict[str, np.ndarray]  # for each target language, the outputs that it is written with
    params: Any

    @property
    def subwords(self) -> Tokenizer:
        assert isinstance(self.tokenizer, Tokenizer)
        return self.tokenizer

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
            tokenizer = _load_tokenizer(folder, fields["architecture"]["style"])
        except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{folder} has a missing or damaged model file ({error}); copy the whole folder again"
            ) from None
        fields |= {key: [Direction(*pair) for pair in fields[key]] for key in ("directions", "extra_directions")}
        fields["bert"] = fields["bert"] and BertReference(**fields["bert"])
        fields["context"] = ContextForm(**fields.get("context", {}))
        return cls(ModelCard(**fields), tokenizer, arrays["allowed"], arrays["params"])


def _load_tokenizer(folder: Path, style: str) -> "Tokenizer | WordPair":
    if style != WORD_MODEL:
        return Tokenizer((folder / TOKENIZER_FILE).read_bytes())
    # Slow to import, and only this style needs it.
    from xljax.serving.word_tokenizer import WordPair

    return WordPair.load(folder)
