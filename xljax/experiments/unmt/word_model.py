"""Preparing the paper's model: a vocabulary of words for each language, and their frozen vectors."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from xljax.data.symbols import EOS, FIRST_WORD
from xljax.embeddings import Vectors
from xljax.embeddings.linear import unit
from xljax.experiments.config import SavedConfig
from xljax.experiments.nmt.preparation import Prepared
from xljax.experiments.pbsmt.texts import WrittenText
from xljax.experiments.sources import Sources
from xljax.phrase.sentences import SYMBOLS
from xljax.serving.word_tokenizer import WordPair, Words

_WORDS = 50_000


class PreparedWords(Prepared):
    frozen = "vectors"
    tokenizer: WordPair

    def __init__(
        self,
        config: ConfigDict,
        folder: Path,
        saved: SavedConfig,
        sources: Sources,
        files: dict[str, list[Path]],
        vectors: dict[str, Vectors],
    ) -> None:
        self._files, self._vectors = files, vectors
        super().__init__(config, folder, saved, sources)

    def first_weights(self, fresh: Any) -> Any:
        vectors = np.array(fresh["vectors"])
        for table, (language, words) in zip(vectors, self.tokenizer.languages.items(), strict=True):
            known = self._vectors[language]
            table[FIRST_WORD : len(words.pieces)] = known.matrix[[known.rows[word] for word in words.words]]
        return fresh | {"vectors": jax.jit(unit)(vectors)}

    def _vocabulary(self) -> tuple[WordPair, dict[str, np.ndarray]]:
        self.config.data.vocabulary = self.config.data.vocabulary or _WORDS
        if not WordPair.is_saved(self.folder):
            WordPair({language: self._words(language) for language in self._files}).save(self.folder)
        pair = WordPair.load(self.folder)
        ids = np.arange(len(pair))
        return pair, {
            language: (ids == EOS) | (ids >= FIRST_WORD) & (ids < len(words.pieces))
            for language, words in pair.languages.items()
        }

    def _words(self, language: str) -> Words:
        text = WrittenText(self.folder, self.saved, language, self._files[language])
        words = [word for word in text.vocabulary.words[len(SYMBOLS) :] if word in self._vectors[language].rows]
        return Words(text.typography(), words[: self.config.data.vocabulary])

    def _architecture(self) -> dict[str, Any]:
        dim = next(iter(self._vectors.values())).dim
        return super()._architecture() | {"dim": dim, "languages": list(self.tokenizer.languages)}
