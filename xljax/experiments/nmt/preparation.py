"""All that comes before the first training step: tokens, sizes, BERT's states and batches."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from xljax.data.batch import Collator
from xljax.data.bitext import Bitext
from xljax.data.context import ContextForm
from xljax.data.sampler import Sampler
from xljax.data.tokenizer import Tokenizer
from xljax.experiments.config import SavedConfig
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.dataset import Dataset
from xljax.experiments.nmt.vocabulary import allowed_outputs, learn_tokenizer
from xljax.experiments.sources import Sources
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache
from xljax.runtime.files import write_bytes
from xljax.runtime.progress import log
from xljax.serving.saved_model import TOKENIZER_FILE, BertReference, ModelCard, SavedModel

_ROOM_A_SENTENCE, _MOST_ROOM = 64, 1024


class Prepared:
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
        if saved.is_new:
            shutil.rmtree(folder / "data", ignore_errors=True)
            log.info("Learning the vocabulary")
            write_bytes(folder / TOKENIZER_FILE, learn_tokenizer(config, sources, parent).model)
        self.tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
        self.allowed = allowed_outputs(self.tokenizer, sources, parent)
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
        self.work = sizing.Workload(
            train=_target_tokens(self.data.train),
            dev=_target_tokens(map(self.data.bitext, sources.dev)),
            # With context, the test is translated again with a wrong one.
            test=_target_tokens(map(self.data.bitext, sources.scored)) * (2 if self.context.sentences else 1),
            outputs=len(next(iter(self.allowed.values()))),
        )
        sizing.derive(config, self.work)
        saved.save()

        self.cache = StateCache(bert, config.bert.cache_gb * 1e9) if bert else None
        if self.cache:
            self.cache.fill(self.data.bert_sentences())
        self.card = self._card()
        self.collate = Collator(self.tokenizer.sizes, self.cache.states if self.cache else None)
        self.sampler = Sampler(
            self.data.resegmented(config.data.segmentations),
            self.collate,
            seed=config.seed,
            batch_tokens=config.train.batch_tokens,
            temperature=config.data.temperature,
            context_dropout=config.context.dropout,
            narrow=config.model.style == "lstm",
        )

    def _card(self) -> ModelCard:
        config, bert, asked = self.config, self.bert, self.sources.directions
        sizes = {"vocabulary": len(self.tokenizer), "outputs": self.work.outputs}
        source, target = np.concatenate([bitext.lengths(bitext.lines) for bitext in self.data.train]).T[:2]
        longest = int(np.clip(1.25 * np.quantile(source, 0.999), 24, config.data.max_length))
        fusion = {"fusion": config.bert.fusion, "drop_net": config.bert.drop_net}
        context = {"context": config.context.encoder, "context_layers": config.context.layers}
        return ModelCard(
            config.model.to_dict() | sizes | fusion | (context if self.context.sentences else {}),
            directions=asked,
            extra_directions=sorted({part.direction for part in self.sources.train}.difference(asked)),
            longest_source=max(longest, self.parent.card.longest_source if self.parent else 0),
            length_ratio=float(np.clip(np.ceil(4 * np.quantile(target / source, 0.99)) / 4, 1.5, 8)),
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
