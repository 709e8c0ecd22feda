"""All that comes before the first training step: tokens, sizes and batches."""

import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from ml_collections import ConfigDict

from xljax.data.batch import BertReader, Collator
from xljax.data.bitext import Bitext
from xljax.data.context import ContextForm
from xljax.data.languages import Direction
from xljax.data.monolingual import Stream, mono_share
from xljax.data.sampler import Sampler
from xljax.data.tokenizer import Tokenizer
from xljax.experiments.config import SavedConfig
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.dataset import Dataset
from xljax.experiments.nmt.vocabulary import allowed_outputs, learn_tokenizer
from xljax.experiments.nmt.warm_start import inherit
from xljax.experiments.sources import HELPER, Sources
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.runtime import hosts
from xljax.runtime.files import write_bytes
from xljax.runtime.progress import log
from xljax.serving.neural import NeuralEngine
from xljax.serving.saved_model import TOKENIZER_FILE, BertReference, ModelCard, SavedModel
from xljax.serving.translator import Translator

_ROOM_A_SENTENCE, _MOST_ROOM = 64, 1024
_BATCHES_FOR_STATISTICS, _SENTENCES_FOR_STATISTICS = 16, 5000


class Prepared:
    frozen: str | None = None  # the name of any weights that are not learnt

    def __init__(
        self,
        config: ConfigDict,
        folder: Path,
        saved: SavedConfig,
        sources: Sources,
        bert: FrozenBert | None = None,
        parent: SavedModel | None = None,
    ) -> None:
        """Derives the unset keys of `config` and saves it. What the folder already holds is reused."""
        self.config, self.folder, self.saved = config, folder, saved
        self.sources, self.bert, self.parent = sources, bert, parent
        self.tokenizer, self.allowed = self._vocabulary()
        self.context = _context_form(config)
        self.data = Dataset(
            folder / "data",
            sources,
            self.tokenizer,
            bert,
            context=self.context,
            max_length=config.data.max_length,
            seed=config.seed,
        )
        self.work = self._workload()
        sizing.derive(config, self.work)
        saved.save()

        self.cache = StateCache(bert, config.bert.cache_gb * 1e9) if bert else None
        self.card = self._card()
        reader = BertReader(bert.model.width, self.cache.states) if bert and self.cache else None
        self.collate = Collator(self.tokenizer.sizes, reader, self.context.has_stream)
        self.sampler = self._sampler() if sources.train else None

    def module(self, direction: Direction) -> nn.Module:
        return self.card.module(direction.target, self.config.train.precision)

    def model(self, params: Any) -> SavedModel:
        return SavedModel(self.card, self.tokenizer, self.allowed, params)

    def translator(self, params: Any) -> Translator:
        return Translator(NeuralEngine(self.model(params), self.bert, self.cache))

    def first_weights(self, fresh: Any) -> Any:
        if self.cache and self.sampler and "bert_embedding" in fresh:
            examples = (e for step in range(_BATCHES_FOR_STATISTICS) for row in self.sampler.rows(step)[1] for e in row)
            read = (example.bert.ids for example in examples if example.bert and len(example.bert.ids))
            states = np.concatenate(self.cache.states([*islice(read, _SENTENCES_FOR_STATISTICS)]), dtype=np.float32)
            fresh["bert_embedding"] |= {"mean": states.mean(axis=0), "deviation": states.std(axis=0) + 1e-3}
            # Hosts whose caches differ can differ in rounding.
            fresh["bert_embedding"] = hosts.from_first(fresh["bert_embedding"])
        return fresh if self.parent is None else inherit(fresh, self.tokenizer, self.parent)

    def _vocabulary(self) -> tuple[Any, dict[str, np.ndarray]]:
        """The tokenizer, and the ids that each target language is written with."""
        path = self.folder / TOKENIZER_FILE
        if self.saved.is_new or not path.exists():
            shutil.rmtree(self.folder / "data", ignore_errors=True)
            log.info("Learning the vocabulary")
            write_bytes(path, hosts.once(lambda: learn_tokenizer(self.config, self.sources, self.parent).model))
        tokenizer = Tokenizer(path.read_bytes())
        return tokenizer, hosts.once(lambda: allowed_outputs(tokenizer, self.sources, self.parent))

    def _workload(self) -> sizing.Workload:
        data, sources = self.data, self.sources
        dev, mono = _target_tokens(map(data.bitext, sources.dev)), _tokens(data.mono.values())
        return sizing.Workload(
            train=mono if sources.round_trip else _target_tokens(data.train),
            dev=2 * _tokens(data.held_out.values()) or dev,
            # With context, the test is translated again with a wrong one.
            test=_target_tokens(map(data.bitext, sources.scored)) * (2 if self.context.sentences else 1),
            outputs=len(next(iter(self.allowed.values()))),
            reported=dev if sources.round_trip else 0,
            mono_share=mono_share(self.config.mono.start, self.config.mono.share) if mono else 0,
        )

    def _sampler(self) -> Sampler:
        config = self.config
        return Sampler(
            self.data.resegmented(config.data.segmentations),
            self.collate,
            seed=config.seed,
            batch_tokens=config.train.batch_tokens,
            temperature=config.data.temperature,
            context_dropout=config.context.dropout,
            narrow=config.model.style == "lstm",
        )

    def _architecture(self) -> dict[str, Any]:
        config = self.config
        sizes = {"vocabulary": len(self.tokenizer), "outputs": self.work.outputs}
        fusion = {"fusion": config.bert.fusion, "drop_net": config.bert.drop_net}
        context = {"context": config.context.encoder, "context_layers": config.context.layers}
        return config.model.to_dict() | sizes | fusion | (context if self.context.sentences else {})

    def _card(self) -> ModelCard:
        config, bert, asked = self.config, self.bert, self.sources.directions
        if self.data.train:
            source, target = np.concatenate([bitext.lengths(bitext.lines) for bitext in self.data.train]).T[:2]
            ratio = np.clip(np.ceil(4 * np.quantile(target / source, 0.99)) / 4, 1.5, 8)
        else:
            source, ratio = np.concatenate([store.lengths[lines] for store, lines in self.data.mono.values()]), 2
        longest = int(np.clip(1.25 * np.quantile(source, 0.999), 24, config.data.max_length))
        # A fused model's helpers were taught without BERT, so they would not serve a user well.
        parts = [part for part in self.sources.train + self.sources.mono if not (bert and part.split == HELPER)]
        return ModelCard(
            self._architecture(),
            directions=asked,
            extra_directions=sorted({part.direction for part in parts}.difference(asked)),
            longest_source=max(longest, self.parent.card.longest_source if self.parent else 0),
            length_ratio=float(ratio),
            beam=config.decode.beam,
            length_penalty=config.decode.length_penalty,
            bert=BertReference(config.bert.name, bert.model.layers, bert.fingerprint) if bert else None,
            context=self.context,
        )


def _context_form(config: ConfigDict) -> ContextForm:
    keys = config.context
    if not keys.sentences:
        return ContextForm()
    room = max(config.data.max_length, min(_MOST_ROOM, _ROOM_A_SENTENCE * keys.sentences))
    return ContextForm(keys.sentences, room, joined=keys.encoder == "single", translated=keys.form == "2-to-2")


def _target_tokens(bitexts: Iterable[Bitext]) -> int:
    return sum(int(bitext.lengths(bitext.lines)[:, 1].sum()) for bitext in bitexts)


def _tokens(streams: Iterable[Stream]) -> int:
    return sum(int(store.lengths[lines].sum()) for store, lines in streams)
