"""From lower-case words to text as a corpus writes it: capitals, spaces and forms of characters, all by counting."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import regex
from safetensors.numpy import load_file

from xljax.data.languages import UNSPACED_SCRIPT
from xljax.data.words import normalise
from xljax.phrase.habit import Habit
from xljax.phrase.sentences import END, START, SYMBOLS, Sentences
from xljax.phrase.vocabulary import Vocabulary
from xljax.runtime.files import read_json, write_arrays, write_json

_LOWER, _CAPITALISED, _OTHER = range(3)  # cases
_WORD, _NUMBER, _UNSPACED_WORD, _MARK = _KINDS = range(4)  # l' and 's are marks
_IS_WORD = regex.compile(r"[\p{L}\p{M}\p{N}](.*[\p{L}\p{M}\p{N}\u200c\u200d])?")
_HABITS = ("case", "opening", "spacing")


@dataclasses.dataclass(frozen=True, eq=False)
class Typography:
    vocabulary: Vocabulary
    case: Habit
    opening: Habit  # whether a mark, or the line's start, gives the next word a capital
    spacing: Habit  # two bits: whether a mark has other than the usual gap before it, and after it
    is_spaced: bool  # the usual gap
    word_gaps: list[list[bool]]  # between two words, by their kinds
    other_cases: dict[str, str]  # such as EU and McCarthy
    characters: dict[str, str]  # those that the corpus writes otherwise than in their normal form

    @classmethod
    def learn(
        cls, vocabulary: Vocabulary, forms: Sequence[str], lines: Sentences, main_lines: int, raw: str
    ) -> "Typography":
        """`lines` has places among `forms`, which `AsWritten` cut, the most frequent first.

        Case is learnt from every line, spacing from the first `main_lines`, and characters from the `raw` text.
        """
        language, size = vocabulary.tokenizer.language, len(vocabulary) + 1
        numbers = np.append(np.arange(len(SYMBOLS), dtype=np.int32), vocabulary.numbers(forms))
        spellings = [*SYMBOLS, *(form.lstrip(" ") for form in forms)]
        words = [vocabulary.words[number] for number in numbers]
        form_cases = [_case(spelling, word, language) for spelling, word in zip(spellings, words, strict=True)]
        others = {w: s for w, s, case in reversed([*zip(words, spellings, form_cases, strict=True)]) if case == _OTHER}
        written = Sentences(lines.tokens + len(SYMBOLS), lines.offsets).framed()
        tokens = _with_closing_quotes(Sentences(numbers[written.tokens], written.offsets), vocabulary)
        cases, kinds = np.array(form_cases, np.int8)[written.tokens], _kinds(spellings)[written.tokens]
        spaced = np.array([False] * len(SYMBOLS) + [form[0] == " " for form in forms])[written.tokens]
        inside, main = (tokens != START) & (tokens != END), written.offsets[min(main_lines, len(lines))]

        # Only a word that is mostly in lower case shows whether its place calls for a capital.
        has_case = np.array([word != _capitalised(word, language) for word in (*vocabulary.words, "")])
        telling = has_case & (np.bincount(tokens, np.where(cases == _LOWER, 1, -1), size) > 0)
        places = np.flatnonzero((kinds[:-1] == _MARK) & telling[tokens[1:]])
        opening = Habit.learn(tokens, places, cases[places + 1] != _LOWER, (size, 2))
        places = 1 + np.flatnonzero(inside[1:] & (opening.usual.argmax(axis=1) == 0)[tokens[:-1]])
        case = Habit.learn(tokens, places, cases[places], (size, 3))

        gaps = 1 + np.flatnonzero((inside[:-1] & inside[1:])[:main])
        is_spaced = bool(2 * spaced[gaps].sum() >= len(gaps))
        unusual = np.zeros(len(tokens), np.int8)
        unusual[gaps] = spaced[gaps] != is_spaced
        places = np.flatnonzero((inside & (kinds == _MARK))[:main])
        spacing = Habit.learn(tokens, places, unusual[places] + 2 * unusual[places + 1], (size, 4))
        votes = np.zeros((len(_KINDS),) * 2, int)
        np.add.at(votes, (kinds[gaps - 1], kinds[gaps]), 2 * unusual[gaps].astype(int) - 1)
        word_gaps = (votes > 0) != is_spaced
        word_gaps[_WORD, _WORD] = word_gaps[_NUMBER, _NUMBER] = True  # or they would be one
        return cls(
            vocabulary, case, opening, spacing, is_spaced, word_gaps.tolist(), others, _characters(raw, language)
        )

    def write(self, text: Sentences, verbatim: Mapping[int, str]) -> list[str]:
        """`verbatim` gives some tokens as `AsWritten` cut them from another text. A run of them keeps its gaps."""
        language, framed = self.vocabulary.tokenizer.language, text.framed()
        tokens = _with_closing_quotes(framed, self.vocabulary)
        places = np.arange(len(text.tokens)) + 1 + 2 * np.arange(len(text)).repeat(text.lengths)
        words = [self.vocabulary.words[token] for token in text.tokens.tolist()]
        cases = self.case(tokens, places)
        for at in np.flatnonzero(cases).tolist():
            word = words[at]
            words[at] = self.other_cases[word] if cases[at] == _OTHER else _capitalised(word, language)
        for at, form in verbatim.items():
            words[at] = form.lstrip(" ")
        for at in np.flatnonzero(self.opening(tokens, places - 1)).tolist():
            if words[at].islower() and at not in verbatim:
                words[at] = _capitalised(words[at], language)

        kinds, labels = _kinds(words), self.spacing(tokens, places)
        before, after = (((labels & bit) > 0) != self.is_spaced for bit in (1, 2))
        # A gap beside a mark has a space unless a mark says otherwise.
        marks, spaced = kinds == _MARK, np.zeros(len(words), bool)
        by_marks = (after | ~marks)[:-1] & (before | ~marks)[1:]
        spaced[1:] = np.where(marks[:-1] | marks[1:], by_marks, np.array(self.word_gaps)[kinds[:-1], kinds[1:]])
        spaced[[at for at, form in verbatim.items() if form[0] != " " and at - 1 in verbatim]] = False
        pieces = [f" {word}" if space else word for word, space in zip(words, spaced.tolist(), strict=True)]
        characters = str.maketrans(self.characters)
        return ["".join(pieces[start:end]).lstrip(" ").translate(characters) for start, end in pairwise(text.offsets)]

    def save(self, folder: Path) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "vocabulary"}
        arrays = {f"{name}.{part}": array for name in _HABITS for part, array in fields.pop(name)._asdict().items()}
        write_arrays(folder / "typography.safetensors", arrays)
        write_json(folder / "typography.json", fields)

    @classmethod
    def load(cls, folder: Path, vocabulary: Vocabulary) -> "Typography":
        arrays = load_file(folder / "typography.safetensors")
        case, opening, spacing = (Habit(*(arrays[f"{name}.{part}"] for part in Habit._fields)) for name in _HABITS)
        return cls(vocabulary, case, opening, spacing, **read_json(folder / "typography.json"))


def _capitalised(word: str, language: str) -> str:
    return ("İ" if word[:1] == "i" and language in ("tr", "az") else word[:1].title()) + word[1:]


def _case(spelling: str, word: str, language: str) -> int:
    return _LOWER if spelling == word else _CAPITALISED if spelling == _capitalised(word, language) else _OTHER


def _kinds(words: Sequence[str]) -> np.ndarray:
    def kind(word: str) -> int:
        if not _IS_WORD.fullmatch(word):
            return _MARK
        return _UNSPACED_WORD if UNSPACED_SCRIPT.match(word) else _NUMBER if word.isdigit() else _WORD

    kinds = {word: kind(word) for word in set(words)}
    return np.array([kinds[word] for word in words], np.int8)


def _with_closing_quotes(text: Sentences, vocabulary: Vocabulary) -> np.ndarray:
    """The tokens, with every second straight quote of a line as a word of its own, after the vocabulary's."""
    tokens, (quote,) = text.tokens.copy(), vocabulary.numbers('"')
    quotes = np.flatnonzero((tokens == quote) & (quote >= len(SYMBOLS)))
    lines = np.searchsorted(text.offsets, quotes, side="right")
    tokens[quotes[(np.arange(len(quotes)) - np.searchsorted(lines, lines)) % 2 == 1]] = len(vocabulary)
    return tokens


def _characters(raw: str, language: str) -> dict[str, str]:
    commonest = {normalise(character, language): character for character, _ in reversed(Counter(raw).most_common())}
    return {normal: character for normal, character in commonest.items() if len(normal) == 1 and normal != character}
