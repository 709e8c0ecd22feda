"""A frozen BERT: from text to its pieces, and from pieces to states."""

import functools
import zlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xljax.data.batch import BertPieces, Packed, lay_out
from xljax.data.packing import pack_all
from xljax.data.text import chunked
from xljax.data.tokenizer import SPACE
from xljax.models import Bert
from xljax.pretrained.bert_files import load_bert, load_wordpiece, locate
from xljax.runtime.hardware import fastest_precision, on_cpu
from xljax.runtime.mesh import host_mesh
from xljax.runtime.rows import each_batch, shard_rows
from xljax.runtime.sharding import place, shardings

_ROW = 128
_FEW_ROWS = 2
_CHECKSUM_BLOCK = 1 << 22


@functools.partial(jax.jit, static_argnums=0)
def _run(model: Bert, params: Any, tokens: Packed) -> jax.Array:
    return jnp.asarray(model.apply({"params": params}, tokens), jnp.float16)


class FrozenBert:
    def __init__(self, name: str, layer: int | None = None, precision: str | None = None) -> None:
        self._folder = locate(name)
        model, self._host_params = load_bert(self._folder, layer)
        self.model = model.clone(dtype=precision or fastest_precision())
        self._wordpiece = load_wordpiece(self._folder)
        self._first, self._last = map(self._wordpiece.token_to_id, ("[CLS]", "[SEP]"))
        self._mesh = host_mesh()

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes when the weights or the vocabulary do, wherever the files are."""
        weights = 0
        with (self._folder / "model.safetensors").open("rb") as file:
            while block := file.read(_CHECKSUM_BLOCK):
                weights = zlib.crc32(block, weights)
        probe = self._wordpiece.encode("Été 日本", add_special_tokens=False).ids  # shows the casing rules
        described = repr((sorted(self._wordpiece.get_vocab().items()), probe, self.model.heads, self.model.epsilon))
        return f"{weights:08x}{zlib.crc32(described.encode()):08x}"

    def pieces(self, lines: Sequence[str]) -> list[BertPieces]:
        """A line with more pieces than BERT takes becomes several windows, each with its own CLS and SEP."""
        encodings = self._wordpiece.encode_batch(
            list(lines), add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        )
        result = []
        for line, encoding in zip(lines, encodings, strict=True):
            pairs = zip(encoding.ids, _piece_sizes(line, self._wordpiece.decode_tokens(encoding)), strict=True)
            windows = list(chunked(pairs, self.model.max_positions - 2)) or [[]]
            framed = [pair for window in windows for pair in ((self._first, 0), *window, (self._last, 0))]
            result.append(BertPieces(*np.array(framed, np.int32).T.copy()))
        return result

    def states(self, sentences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The float16 states, [pieces, width], for each sentence's ids."""
        longest = self.model.max_positions
        outputs = [np.empty((len(ids), self.model.width), np.float16) for ids in sentences]
        cuts = [
            (index, slice(at, at + longest))
            for index, ids in enumerate(sentences)
            for at in range(0, len(ids), longest)
        ]
        windows = [sentences[index][cut] for index, cut in cuts]
        lengths, rng = np.array([len(window) for window in windows]), np.random.default_rng(0)
        for width, chosen in ((_ROW, lengths <= _ROW), (longest, lengths > _ROW)):
            rows = pack_all(lengths[:, None], np.array([width]), rng, np.flatnonzero(chosen))
            many = (1024 if on_cpu() else 16384 * self._mesh.size) // width
            height = max(1, many if len(rows) >= many else _FEW_ROWS * _ROW // width)
            groups = list(chunked(rows, height))
            filled = ([[windows[w] for w in row] for row in group] + [[]] * (height - len(group)) for group in groups)
            batches = ((self._params, lay_out(sentences, width)) for sentences in filled)
            for group, states in zip(groups, each_batch(self._mesh, self._read, batches), strict=True):
                for row, row_states in zip(group, states, strict=False):
                    for window, part in zip(row, np.split(row_states, lengths[row].cumsum()), strict=False):
                        outputs[cuts[window][0]][cuts[window][1]] = part
        return outputs

    def _read(self, inputs: tuple[Any, Packed]) -> np.ndarray:
        return np.asarray(_run(self.model, inputs[0], shard_rows(self._mesh, inputs[1])))

    @functools.cached_property
    def _params(self) -> Any:
        """On the devices only once a state is needed, with the matrices already in the product's type."""

        def placed(path: tuple[Any, ...], value: np.ndarray, sharding: Any) -> jax.Array:
            return place(value.astype(self.model.dtype) if path[-1].key == "kernel" else value, sharding)

        params = self.__dict__.pop("_host_params")
        return jax.tree.map_with_path(placed, params, shardings(self._mesh, params))


def _piece_sizes(line: str, pieces: Sequence[str]) -> list[int]:
    """The bytes of `line` that each piece covers. They add up to the whole line less its spaces."""
    total = len(line.replace(" ", "").replace(SPACE, "").encode())
    sizes = np.array([0 if piece == "[UNK]" else len(piece.removeprefix("##").encode()) for piece in pieces], float)
    # WordPiece gives no offsets. Unknown pieces share what is left, and scaling absorbs stripped accents.
    unknown = sizes == 0
    sizes[unknown] = max(total - sizes.sum(), 1) / max(unknown.sum(), 1)
    return np.diff(np.rint(sizes.cumsum() * total / max(sizes.sum(), 1)), prepend=0).astype(int).tolist()
