"""Starting from another run's weights: for fusion or context, or to fine-tune on a new corpus or language."""

from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from xljax.data.tokenizer import SPACE, Tokenizer
from xljax.errors import InputError
from xljax.runtime.files import PathLike
from xljax.runtime.remote import input_path
from xljax.serving.saved_model import SavedModel

_SHAPE_KEYS = ("style", "width", "ffn", "heads", "encoder_layers", "decoder_layers")


def load_parent(config: ConfigDict, folder: PathLike) -> SavedModel:
    """The model in `folder`. Sizes that `config` leaves unset become the parent's."""
    parent = SavedModel.load(input_path(folder, deep=True))
    if not isinstance(parent.tokenizer, Tokenizer):
        raise InputError(f"{folder} has a vocabulary of words, which no other run can take over; drop train.init_from")
    theirs = parent.card.architecture
    conflicts = [
        f"model.{key} is {theirs[key]} there and {config.model[key]} here"
        for key in _SHAPE_KEYS
        if config.model[key] not in (None, theirs[key])
    ]
    if theirs["fusion"] not in ("none", config.bert.fusion):
        conflicts.append(f"bert.fusion is {theirs['fusion']} there and {config.bert.fusion} here")
    if parent.card.bert is not None:
        if config.bert.layer not in (None, parent.card.bert.layer):
            conflicts.append(f"bert.layer is {parent.card.bert.layer} there and {config.bert.layer} here")
        config.bert.layer = parent.card.bert.layer
    if conflicts:
        raise InputError(f"{folder} has another shape: {', '.join(conflicts)}; use the same, or drop train.init_from")
    config.model.update({key: theirs[key] for key in _SHAPE_KEYS})
    return parent


def inherit(fresh: Any, tokenizer: Tokenizer, parent: SavedModel) -> Any:
    """The parent's weights wherever it has them. Embeddings follow their pieces, whose ids may have moved."""
    old, rows = parent.params["embedding"], {piece: row for row, piece in enumerate(parent.subwords.pieces)}
    embedding = np.array(fresh["embedding"])
    for row, piece in enumerate(tokenizer.pieces):
        if piece in rows:
            embedding[row] = old[rows[piece]]
        elif tokenizer.sizes[row]:
            # A new piece starts between its own random vector and the parts that used to spell it.
            parts = parent.subwords.encode([piece.replace(SPACE, " ")])[0][:-1]
            embedding[row] = (embedding[row] + old[parts].mean(axis=0)) / 2
    theirs, params = flatten_dict(parent.params) | {("embedding",): embedding}, flatten_dict(fresh)
    for top, *rest in params:
        # A new encoder for the context starts as the sentence's own.
        for path in ((top.removeprefix("context_"), *rest), (top, *rest)):
            params[top, *rest] = theirs.get(path, params[top, *rest])
    return unflatten_dict(params)
