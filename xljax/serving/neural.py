"""Translating and scoring with a neural model."""

import functools
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from xljax.data.batch import Batch, BertReader, Collator, Example
from xljax.data.buckets import decoding_batches, scoring_batches
from xljax.data.context import last_sentence
from xljax.data.documents import Window
from xljax.data.languages import Direction
from xljax.data.symbols import EOS, PAD, SEPARATOR
from xljax.data.text import clean
from xljax.decoding import forced
from xljax.decoding.beam import Hypotheses
from xljax.decoding.search import decoding_tokens, search
from xljax.errors import InputError
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.report.attention import Attention, Panel
from xljax.runtime.files import PathLike
from xljax.runtime.hardware import fastest_precision, on_cpu
from xljax.runtime.mesh import host_mesh
from xljax.runtime.rows import each_batch, shard_rows
from xljax.runtime.sharding import place_weights
from xljax.serving.engine import Scored, Search
from xljax.serving.saved_model import SavedModel

_LONGEST_WHOLE = 1024  # pieces, where a sentence must not be split

Outputs = list[tuple[np.ndarray, float]]  # ids and their score, best first


class NeuralEngine:
    max_beam = 100

    def __init__(self, saved: SavedModel, bert: FrozenBert | None = None, cache: StateCache | None = None) -> None:
        self._saved, self._bert, self._mesh = saved, bert, host_mesh()
        # A CPU gains nothing from bfloat16 on products this small.
        self._module = functools.partial(saved.card.module, dtype="float32" if on_cpu() else fastest_precision())
        self._params = place_weights(self._mesh, saved.params)
        self._tokens = functools.partial(decoding_tokens, self._mesh.size)
        reader = BertReader(bert.model.width, (cache or bert).states) if bert else None
        self._collate = Collator(saved.tokenizer.sizes, reader, saved.card.context.has_stream)
        self.directions, self.extra_directions = saved.card.directions, saved.card.extra_directions
        self.context_sentences = saved.card.context.sentences
        # Only a model of words asks for the source's language, and it has one for each target.
        self._into = {direction.target: direction for direction in self.extra_directions + self.directions}
        self._readers = {saved.tokenizer.of(direction.source) for direction in self._into.values()}

    @classmethod
    def load(cls, folder: Path, bert: PathLike | None = None) -> "NeuralEngine":
        saved = SavedModel.load(folder)
        reference = saved.card.bert
        if reference is None:
            return cls(saved)
        name = str(bert or reference.name)
        frozen = FrozenBert(name, reference.layer)
        reference.require(frozen.fingerprint, name)
        return cls(saved, frozen)

    def fits(self, text: str) -> bool:
        return all(len(reader.encode([text])[0]) < self._saved.card.longest_source for reader in self._readers)

    def towards(self, target: str, source: str | None, beam: int | None, count: int) -> Search:
        return functools.partial(self._translate, target, beam or max(self._saved.card.beam, count), count)

    def score(self, target: str, pairs: Sequence[tuple[Window, Window]]) -> list[float]:
        """The log-probability of each translation's last sentence. A 2-to-2 model is given the earlier ones."""
        examples = self._examples(self._into[target], *zip(*pairs, strict=True))
        if any(len(last_sentence(side)) > _LONGEST_WHOLE for e in examples for side in (e.source, e.target)):
            raise InputError(f"a sentence to be scored has over {_LONGEST_WHOLE:,} pieces; split it")
        scores, module = [0.0] * len(examples), self._module(target)
        for indices, batch in scoring_batches(examples, self._collate, self._tokens()):
            found = np.asarray(forced.log_probabilities(module, self._params, shard_rows(self._mesh, batch)))
            tokens, end = found[: len(batch.target.tokens)][batch.target.segments > 0], 0
            for index in indices:
                end += len(examples[index].target)
                scores[index] = float(tokens[end - len(last_sentence(examples[index].target)) : end].sum())
        return scores

    def attention(self, target: str, window: Window, translation: str | None = None) -> Attention:
        """Where the model looks as it translates the window's last sentence."""
        if translation is None:
            ((example, [(output, _)]),) = self._decoded(target, self._saved.card.beam, 1, [window])
            example = example._replace(target=output)
        else:
            (example,) = self._examples(self._into[target], [window], [[clean(translation)]])
        batch = self._collate([[example]], [max(1, length) for length in example.lengths])
        found = jax.device_get(forced.attention(self._module(target), self._params, shard_rows(self._mesh, batch)))
        read, weights = example.source, found["source"][0]
        if example.context is not None:
            read, weights = (
                np.r_[example.context, read],
                np.hstack([found["context"][0, :, : len(example.context)], weights]),
            )
        output, cut = last_sentence(example.target), len(read) - len(last_sentence(read))
        weights = weights[-len(output) :]

        def labels(ids: np.ndarray, language: str) -> list[str]:
            pieces = self._saved.tokenizer.of(language).pieces
            return ["@concat@" if piece == SEPARATOR else pieces[piece] for piece in ids]

        source = self._into[target].source
        panels = (Panel(labels(read[part], source), weights[:, part]) for part in (slice(cut), slice(cut, None)))
        return Attention(labels(output, target), *panels)

    def summaries(self, direction: Direction, lines: Sequence[str]) -> np.ndarray:
        """The encoder's vector for each line, or for the start of one that is over the limit."""
        card, module = self._saved.card, self._module(direction.target)
        limits = (_LONGEST_WHOLE, 0, 2 * _LONGEST_WHOLE, 0)
        examples = [example.clipped(limits) for example in self._examples(direction, [(line,) for line in lines])]
        vectors = np.zeros((len(examples), card.architecture["width"]), np.float32)
        for indices, batch in decoding_batches(examples, self._collate, self._tokens()):
            found = forced.summaries(module, self._params, shard_rows(self._mesh, batch))
            vectors[indices] = np.asarray(found)[: len(indices)]
        return vectors

    def _translate(self, target: str, beam: int, count: int, windows: Sequence[Window]) -> list[list[Scored]]:
        writer = self._saved.tokenizer.of(target)
        return [
            [Scored(writer.decode(last_sentence(ids)), score) for ids, score in outputs]
            for _, outputs in self._decoded(target, beam, count, windows)
        ]

    def _decoded(self, target: str, beam: int, count: int, windows: Sequence[Window]) -> list[tuple[Example, Outputs]]:
        """Each window as it was read, and what was written for it."""
        examples, translated = self._examples(self._into[target], windows), self._saved.card.context.translated
        found = list(zip(examples, self._search(target, beam, count, examples, translated), strict=True))
        if not translated:
            return found
        # Where a 2-to-2 output has the wrong number of sentences, there is no telling which is wanted.
        found = [(example, [pair for pair in outputs if _is_whole(example, pair[0])]) for example, outputs in found]
        lost = [index for index, (_, outputs) in enumerate(found) if not outputs]
        alone = self._examples(self._into[target], [windows[index][-1:] for index in lost])
        for index, example, outputs in zip(lost, alone, self._search(target, beam, count, alone, False), strict=True):
            found[index] = example, outputs
        return found

    def _search(
        self, target: str, beam: int, count: int, examples: Sequence[Example], earlier_too: bool
    ) -> list[Outputs]:
        card, module, allowed = self._saved.card, self._module(target), self._saved.allowed[target]
        options = {"beam": beam, "count": count, "alpha": card.length_penalty, "ratio": card.length_ratio}

        def searched(numbered: tuple[list[int], Batch]) -> tuple[list[int], Hypotheses]:
            batch = shard_rows(self._mesh, numbered[1])
            found = search(module, self._params, batch, allowed, earlier_too=earlier_too, **options)
            return numbered[0], jax.device_get(found)

        outputs: list[Outputs] = [[] for _ in examples]
        batches = decoding_batches(examples, self._collate, self._tokens(searching=True) * 5 // max(beam, 5))
        for indices, found in each_batch(self._mesh, searched, batches):
            for index, tokens, scores in zip(indices, *found, strict=False):
                filled = np.clip(np.isfinite(scores).sum(), 1, count)
                outputs[index] = [(tokens[at][tokens[at] != PAD], float(scores[at])) for at in range(filled)]
        return outputs

    def _examples(
        self, direction: Direction, windows: Sequence[Window], translations: Sequence[Window] = ()
    ) -> list[Example]:
        tokenizer, form = self._saved.tokenizer, self._saved.card.context

        def encoded(language: str, side: Sequence[Window]) -> dict[str, np.ndarray]:
            texts = list({text for window in side for text in window})
            return dict(zip(texts, tokenizer.of(language).encode(texts), strict=True))

        (ids, target_ids), tag = map(encoded, direction, (windows, translations)), [tokenizer.lead(direction)]
        pieces = self._bert.pieces([window[-1] for window in windows]) if self._bert else [None] * len(windows)
        examples = []
        for index, (window, bert) in enumerate(zip(windows, pieces, strict=True)):
            *sources, source = (ids[text] for text in window)
            *targets, reference = [target_ids[text] for text in translations[index]] if translations else [source[:0]]
            reach = form.reach(sources, targets) if translations and form.translated else form.reach(sources)
            earlier = (side[max(0, len(side) - reach) :] for side in (sources, targets))
            examples.append(form.added(Example(np.concatenate([tag, source]), reference, bert), *earlier))
        return examples


def _is_whole(example: Example, output: np.ndarray) -> bool:
    read = example.source if example.context is None else example.context
    return np.sum(output == SEPARATOR) == np.sum(read == SEPARATOR) and bool((last_sentence(output) != EOS).any())
