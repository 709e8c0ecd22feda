"""What a phrase-based system knows of one language by itself."""

import dataclasses
from pathlib import Path

from xljax.phrase.language_model import LanguageModel
from xljax.phrase.typography import Typography
from xljax.phrase.vocabulary import Vocabulary

_MODEL = "ngrams.safetensors"


@dataclasses.dataclass(frozen=True, eq=False)
class Language:
    typography: Typography
    model: LanguageModel

    @property
    def vocabulary(self) -> Vocabulary:
        return self.typography.vocabulary

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        self.typography.save(folder)
        self.model.save(folder / _MODEL)

    @staticmethod
    def is_saved(folder: Path) -> bool:
        return (folder / _MODEL).exists()

    @classmethod
    def load(cls, folder: Path) -> "Language":
        return cls(Typography.load(folder, Vocabulary.load(folder)), LanguageModel.load(folder / _MODEL))
