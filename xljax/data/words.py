"""Cutting raw text into words, for the systems that work on words."""

import dataclasses
import functools
import io
import unicodedata
from typing import Any

import regex

from xljax.data import languages
from xljax.data.text import clean

_LETTER = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_NUMBER = rf"\d+(?:[.,]\d+)+(?!{_LETTER})"
_ELIDING = rf"{_LETTER}+(?:'(?=\p{{L}}))?"  # l' homme
_CLITIC = rf"(?:(?<={_LETTER})'(?=\p{{L}}))?{_LETTER}+"  # it 's
_SPELLING = rf"{_LETTER}+(?:'{_LETTER}+)*"  # the apostrophe is a letter, as in м'яч
_WORD = {
    "en": _CLITIC,
    **dict.fromkeys(("fr", "it", "ca", "ga", "oc", "rm", "mt", "ht"), _ELIDING),
    **dict.fromkeys(("uk", "be", "uz", "sw", "ha", "so", "om", "qu", "ay", "gn", "br", "nl", "he"), _SPELLING),
}
_UNSPACED_RUN = regex.compile(rf"(?V1)([{languages.UNSPACED_SCRIPT.pattern}&&[\p{{L}}\p{{M}}]]+)")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_VARIANT_FORMS = regex.compile(r"[\ufb00-\ufb06\uff00-\uffef]+")  # ligatures, and full and half widths
_NOTABLE_SHARE = 0.05  # of a sample's characters
_SAMPLE_FOR_SCRIPT = 200_000
_MOST_UNITS = 16_000


def normalise(text: str, language: str = "") -> str:
    """Clean text in which each character has one form."""
    text = clean(text).replace("’", "'")
    if language == "ja":
        return unicodedata.normalize("NFKC", text)
    return _VARIANT_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)


def lower(text: str, language: str = "") -> str:
    return (text.replace("I", "ı") if language in ("tr", "az") else text).replace("İ", "i").lower()


@dataclasses.dataclass(frozen=True)
class WordTokenizer:
    """Japanese is cut by MeCab, other scripts without spaces into learnt units, and the rest by rule.

    Words come out in lower case.
    """

    language: str = ""
    units: bytes = dataclasses.field(default=b"", repr=False)  # a SentencePiece model

    @classmethod
    def learn(cls, sample: str, language: str = "") -> "WordTokenizer":
        language, start = languages.base(language), sample[:_SAMPLE_FOR_SCRIPT]
        notable = _NOTABLE_SHARE * len(start)
        if not language and len(_KANA.findall(start)) > notable:
            language = "ja"
        if language == "ja" or sum(map(len, _UNSPACED_RUN.findall(start))) <= notable:
            return cls(language)
        return cls(language, _learn_units(_UNSPACED_RUN.findall(normalise(sample))))

    def __call__(self, line: str) -> list[str]:
        """The line's words."""
        return [word for chunk in self.chunks(line) for word in self.forms_of(chunk)]

    def chunks(self, line: str) -> list[str]:
        """The part of the work that needs the whole line. Chunks repeat, so the rest can be done once for each."""
        if self.language == "ja":
            return _mecab().parse(normalise(line, "ja")).split()
        return line.split()

    def forms_of(self, chunk: str) -> list[str]:
        return [lower(word, self.language) for word in self.words_of(chunk)]

    def words_of(self, chunk: str) -> list[str]:
        if chunk.isascii() and chunk.isalpha():
            return [chunk]
        chunk, pattern = normalise(chunk), _pattern(self.language)
        if self.language == "ja":
            return pattern.findall(chunk)
        parts = _UNSPACED_RUN.split(chunk)
        return [word for at, part in enumerate(parts) for word in (self._cut if at % 2 else pattern.findall)(part)]

    def _cut(self, run: str) -> list[str]:
        return _processor(self.units).encode(run, out_type=str) if self.units else regex.findall(r"\X", run)


class AsWritten(WordTokenizer):
    """The same words with their case, and each led by a space if it follows one or starts the line."""

    def chunks(self, line: str) -> list[str]:
        if self.language != "ja":
            return line.split()
        text, chunks, at = f" {normalise(line, 'ja')}", [], 0
        for chunk in super().chunks(line):
            start, at = at, text.index(chunk, at) + len(chunk)
            chunks.append(text[start:at])
        return chunks

    def forms_of(self, chunk: str) -> list[str]:
        words = self.words_of(chunk)
        if words and (self.language != "ja" or chunk[0] == " "):
            words[0] = f" {words[0]}"
        return words


@functools.cache
def _pattern(language: str) -> regex.Pattern[str]:
    return regex.compile(rf"{_NUMBER}|{_WORD.get(language, _LETTER + '+')}|(?=\S)\X")


@functools.cache
def _mecab() -> Any:
    import ipadic
    import MeCab

    return MeCab.Tagger(f"{ipadic.MECAB_ARGS} -Owakati")


@functools.lru_cache(8)
def _processor(model: bytes) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=model)


def _learn_units(runs: list[str]) -> bytes:
    import sentencepiece

    model, characters = io.BytesIO(), len(set("".join(runs)))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(run[:500] for run in runs),
        model_writer=model,
        # A unit needs some tens of occurrences to get a useful vector.
        vocab_size=characters + 8 + min(_MOST_UNITS, sum(map(len, runs)) // 50),
        hard_vocab_limit=False,
        character_coverage=1.0,
        add_dummy_prefix=False,
        normalization_rule_name="identity",
        num_threads=4,  # fixed, since the order of its sums follows the count
        minloglevel=2,
    )
    return model.getvalue()
