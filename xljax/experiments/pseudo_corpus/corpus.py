"""A pseudo-corpus: one language's text in another, translated and saved a part at a time."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from safetensors.numpy import load_file

from xljax.data.word_corpus import LINE_END, WordCorpus
from xljax.embeddings import Vectors
from xljax.experiments.pbsmt.rounds import translated
from xljax.experiments.pbsmt.texts import LanguageText
from xljax.phrase.sentences import SYMBOLS, Sentences
from xljax.phrase.system import System
from xljax.runtime.files import write_arrays

_PART_SENTENCES = 200_000


class PseudoCorpus:
    def __init__(
        self, config: ConfigDict, folder: Path, source: LanguageText, target: LanguageText, system: Callable[[], System]
    ) -> None:
        self.source, self.target, self._system, self._beam = source, target, system, config.phrase.beam
        self._real = source.sentences.sample(config.pseudo.sentences, config.seed)
        self._folder = folder / "pseudo" / f"{source.name}-{target.name}"

    def parts(self) -> Iterator[tuple[Sentences, Sentences]]:
        """Real sentences and their translations."""
        count = -(-len(self._real) // _PART_SENTENCES)
        for number in range(count):
            real, path = self._real[number::count], self._folder / f"{number}.safetensors"
            if not path.exists():
                title = f"Translating part {number + 1} of {count}, {self._folder.name}"
                text = translated(self._system(), real, self._beam, title)
                write_arrays(path, {"tokens": text.tokens, "offsets": text.offsets})
            yield real, Sentences(**load_file(path))

    @functools.cached_property
    def pairs(self) -> tuple[Sentences, Sentences]:
        real, made = map(Sentences.joined, zip(*self.parts(), strict=True))
        return real, made

    def appended(self, vectors: Vectors) -> WordCorpus:
        """The target's real text and then this one, in the words of `vectors`, so that no word is gained or lost."""
        text = Sentences.joined([self.target.lines, self.pairs[1]])
        tokens = rows_of(self.target, vectors)[text.tokens]
        counts = np.maximum(np.bincount(tokens, minlength=len(vectors))[: len(vectors)], 1)
        return WordCorpus(
            vectors.words, counts, np.insert(tokens, text.offsets[1:], LINE_END), self.target.vocabulary.tokenizer
        )

    def diversity(self) -> dict[str, float]:
        """Distinct words for each token, over as many tokens of the real text as of this, less unknown copies."""
        sides = [text.tokens[text.tokens >= len(SYMBOLS)] for text in (self.target.lines, self.pairs[1])]
        size = max(1, min(map(len, sides)))
        real, pseudo = (np.count_nonzero(np.bincount(tokens[:size])) / size for tokens in sides)
        return {"real": real, "pseudo": pseudo, "tokens": size}


def rows_of(text: LanguageText, vectors: Vectors) -> np.ndarray:
    """For each of the text's word numbers, its row among the vectors, or else one past them."""
    return np.array([vectors.rows.get(word, len(vectors)) for word in text.vocabulary.words], np.int32)
