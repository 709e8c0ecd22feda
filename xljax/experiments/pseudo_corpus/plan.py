"""What a pseudo-corpus run is to make, and its inputs, all read and checked before any training."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.languages import Direction
from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.mapping.texts import gather
from xljax.experiments.pbsmt.unsupervised import Unsupervised, sentences_in
from xljax.experiments.pseudo_corpus.settings import listed
from xljax.runtime import hosts
from xljax.runtime.workers import cpu_count

BOTH = "both"
# Of train.minutes; the rest is for the new vectors, and for scoring.
_EMBEDDING_SHARE, _ROUNDS_SHARE, _TEXT_SHARE = 0.3, 0.25, 0.15


class Plan:
    def __init__(self, config: ConfigDict, folder: Path, saved: SavedConfig) -> None:
        found = gather(config)
        if len(found.files) != 2:
            raise InputError(f"the text has {', '.join(found.files)}; choose two languages with data.directions")
        self.pair: Direction = found.directions[0]
        usual = self.pair.source if languages.base(self.pair.target) == "en" else self.pair.target
        # The first is the run's result.
        self.variants = list(dict.fromkeys(map(self._variant, listed(config.pseudo.augment) or [usual])))
        self.extras = listed(config.pseudo.extras)
        self.embedding = Embedding(config, folder, saved)
        self.translation = Unsupervised(self.embedding, saved)
        self.control = self._control(saved) if config.pseudo.control else None

    def settle(self, started: float) -> None:
        self.embedding.settle(started, _EMBEDDING_SHARE)
        self.translation.settle(self.embedding, _ROUNDS_SHARE)
        config, texts = self.embedding.config, [text.sentences for text in self.translation.texts.values()]
        config.pseudo.sentences = config.pseudo.sentences or max(map(len, texts))
        if config.train.minutes is not None:
            length = max(len(text.tokens) / len(text) for text in texts) * len(self.sides(self.variants[0]))
            fitting = sentences_in(config, 60 * config.train.minutes * _TEXT_SHARE * cpu_count(), length)
            config.pseudo.sentences = min(config.pseudo.sentences, fitting)
        if self.control:
            settled = {key: config[key].to_dict() for key in ("embed", "phrase", "decode", "pseudo")}
            self.control[0].config.update(hosts.from_first(settled))

    def sides(self, variant: str) -> list[str]:
        """The languages that it augments."""
        return list(self.pair) if variant == BOTH else [variant]

    def _variant(self, name: str) -> str:
        if (variant := name if name == BOTH else languages.find(name, self.pair)) is None:
            raise InputError(f"pseudo.augment has {name!r}; it takes any of {', '.join(self.pair)}, {BOTH}")
        return variant

    def _control(self, saved: SavedConfig) -> tuple[Embedding, Unsupervised]:
        """The same stages from the third language into the one that the first variant augments."""
        config = copy.deepcopy(self.embedding.config)
        if languages.find(config.pseudo.control, self.pair):
            raise InputError(
                f"pseudo.control is {config.pseudo.control}; name a language other than {' and '.join(self.pair)}"
            )
        config.data.update(directions=f"{config.pseudo.control}-{self.sides(self.variants[0])[-1]}")
        config.mapping.dictionary = ""
        config.eval.update(dictionary="", similarity="", classification="")
        embedding = Embedding(config, self.embedding.folder, saved)
        return embedding, Unsupervised(embedding, saved, self.translation.texts)
