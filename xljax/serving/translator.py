"""Raw text in, raw text out."""

from collections.abc import Iterable, Sequence

import jax
import numpy as np

from xljax.data import languages
from xljax.data.batch import Collator, Example
from xljax.data.buckets import decoding_batches
from xljax.data.splitting import split_line
from xljax.data.text import chunked, clean
from xljax.decoding.search import decoding_tokens, search
from xljax.errors import InputError
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.runtime.files import PathLike, user_path
from xljax.runtime.hardware import fastest_precision, on_cpu
from xljax.runtime.mesh import make_mesh, replicated, shard_rows
from xljax.serving.saved_model import SavedModel

MAX_BEAM = 100
_LINES_AT_ONCE = 4096


class Translator:
    def __init__(self, saved: SavedModel, bert: FrozenBert | None = None, cache: StateCache | None = None) -> None:
        self._saved, self._bert, self._mesh = saved, bert, make_mesh()
        # A CPU gains nothing from bfloat16 on products this small.
        self._module = saved.card.module("float32" if on_cpu() else fastest_precision())
        self._params = jax.device_put(saved.params, replicated(self._mesh))
        reader = cache or bert
        self._collate = Collator(saved.tokenizer.sizes, reader.states if reader else None)
        self._directions = saved.card.directions + saved.card.extra_directions

    @classmethod
    def load(cls, run: PathLike, *, bert: PathLike | None = None) -> "Translator":
        """Opens a run folder. `bert` says where a fused model's BERT is now, if it has moved."""
        saved = SavedModel.load(user_path(run))
        reference = saved.card.bert
        if reference is None:
            return cls(saved)
        name = str(bert or reference.name)
        frozen = FrozenBert(name, reference.layer)
        reference.require(frozen.fingerprint, name)
        return cls(saved, frozen)

    @property
    def sources(self) -> list[str]:
        return sorted({direction.source for direction in self._directions})

    @property
    def targets(self) -> list[str]:
        return sorted({direction.target for direction in self._directions})

    def translate(
        self, lines: Iterable[str], *, to: str | None = None, source: str | None = None, beam: int | None = None
    ) -> list[str]:
        """One translation for each line, in order. `to` can be left out where there is only one choice."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; put a single sentence in a list")
        target, beam = self._target(to, source), self._saved.card.beam if beam is None else beam
        if not 1 <= beam <= MAX_BEAM:
            raise InputError(f"the beam must be from 1 to {MAX_BEAM}, not {beam}")
        joint = "" if languages.base(target) in languages.UNSPACED else " "
        translations = []
        for chunk in chunked(lines, _LINES_AT_ONCE):
            split = [list(split_line(clean(line), self._fits)) for line in chunk]
            distinct = list(dict.fromkeys(part for parts in split for part in parts))
            done = dict(zip(distinct, self._translate_parts(distinct, target, beam), strict=True))
            translations += [joint.join(filter(None, map(done.get, parts))) for parts in split]
        return translations

    def _target(self, to: str | None, source: str | None) -> str:
        source = source and _known(source, self.sources, "from")
        if to is not None:
            return _known(to, self.targets, "into")
        for directions in (self._saved.card.directions, self._directions):
            choices = {direction.target for direction in directions if source in (None, direction.source)}
            if len(choices) == 1:
                return choices.pop()
            if choices:
                break
        raise InputError(f"this model translates into {', '.join(self.targets)}; choose one with --to")

    def _fits(self, text: str) -> bool:
        return len(self._saved.tokenizer.encode([text])[0]) < self._saved.card.longest_source

    def _translate_parts(self, parts: Sequence[str], target: str, beam: int) -> list[str]:
        card, tokenizer = self._saved.card, self._saved.tokenizer
        pieces = self._bert.pieces(parts) if self._bert else [None] * len(parts)
        tag, no_reference = [tokenizer.tag(target)], np.zeros(0, np.int32)
        examples = [
            Example(np.concatenate([tag, ids]), no_reference, bert)
            for ids, bert in zip(tokenizer.encode(parts), pieces, strict=True)
        ]
        outputs = [""] * len(parts)
        for indices, batch in decoding_batches(examples, self._collate, decoding_tokens() * 5 // max(beam, 5)):
            found = search(
                self._module,
                self._params,
                shard_rows(self._mesh, batch),
                self._saved.allowed[target],
                beam=beam,
                alpha=card.length_penalty,
                ratio=card.length_ratio,
            )
            for index, tokens in zip(indices, np.asarray(found.tokens)[:, 0], strict=False):
                outputs[index] = tokenizer.decode(tokens[tokens > 0])
        return outputs


def _known(code: str, known: Sequence[str], preposition: str) -> str:
    if (language := languages.find(code, known)) is None:
        raise InputError(f"this model does not translate {preposition} {code!r}; it has {', '.join(known)}")
    return language
