"""Raw text in, raw text out."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from xljax.data import languages
from xljax.data.documents import History, Window
from xljax.data.languages import Direction
from xljax.data.splitting import split_line
from xljax.data.text import chunked, clean
from xljax.errors import InputError
from xljax.report.attention import attention_svg
from xljax.runtime.files import PathLike
from xljax.runtime.remote import input_path
from xljax.runtime.run_folder import PHRASES, check_format
from xljax.serving.engine import Engine, Scored, choose_languages, known_language

if TYPE_CHECKING:
    from xljax.serving.neural import NeuralEngine

_LINES_AT_ONCE = 4096
_MOST_ALTERNATIVES = 100


class Translator:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._directions = engine, engine.directions + engine.extra_directions

    @classmethod
    def load(cls, run: PathLike, *, bert: PathLike | None = None) -> "Translator":
        """Opens a run folder. `bert` says where a fused model's BERT is now, if it has moved."""
        folder = input_path(run, deep=True)
        check_format(folder)
        # Each kind is slow to import, and needs nothing of the other.
        if (folder / PHRASES).is_dir():
            from xljax.serving.phrases import PhraseEngine

            return cls(PhraseEngine.load(folder))
        from xljax.serving.neural import NeuralEngine

        return cls(NeuralEngine.load(folder, bert))

    @property
    def sources(self) -> list[str]:
        return sorted({direction.source for direction in self._directions})

    @property
    def targets(self) -> list[str]:
        return sorted({direction.target for direction in self._directions})

    @property
    def context_sentences(self) -> int:
        """How many earlier sentences the model sees."""
        return self._engine.context_sentences

    def directions(self, source: str | None = None, to: str | None = None) -> list[Direction]:
        """Those that match; with no language given, those that the run was for."""
        source = source and known_language(source, self.sources, "from")
        to = to and known_language(to, self.targets, "into")
        for known in (self._engine.directions, self._directions):
            if found := [d for d in known if source in (None, d.source) and to in (None, d.target)]:
                return found
        raise InputError(f"this model was not trained on {source}-{to}; it has {', '.join(map(str, self._directions))}")

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, lines: Iterable[str], *, to: str | None = ..., source: str | None = ..., beam: int | None = ...
    ) -> list[str]: ...

    @overload
    def translate(
        self, lines: Iterable[Iterable[str]], *, to: str | None = ..., source: str | None = ..., beam: int | None = ...
    ) -> list[list[str]]: ...

    def translate(
        self, lines: Iterable[Any], *, to: str | None = None, source: str | None = None, beam: int | None = None
    ) -> list[Any]:
        """One translation for each line, in order. `to` can be left out where there is only one choice.

        A list of lines is one text, in which a blank line ends a document. A list of documents,
        each a list of lines, gives a list for each.
        """
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; put a single sentence in a list")
        translate, items = self.stream(to=to, source=source, beam=beam), list(lines)
        are_lines = {isinstance(item, str) for item in items}
        if are_lines == {True, False}:
            raise TypeError("translate takes a list of lines or a list of documents, but not both at once")
        if False not in are_lines:
            return translate(items, None)
        documents = [list(document) for document in items]
        docids = [number for number, document in enumerate(documents) for _ in document]
        translations = iter(translate([line for document in documents for line in document], docids))
        return [list(islice(translations, len(document))) for document in documents]

    def stream(
        self, *, to: str | None = None, source: str | None = None, beam: int | None = None
    ) -> Callable[[Sequence[str], Sequence[Hashable] | None], list[str]]:
        """A function of some lines and, optionally, their document ids. Each call goes on from the one before."""
        self.translate_after([], [], to=to, source=source, beam=beam)  # refuses a wrong option before any text arrives
        history = History(self.context_sentences)

        def translate(lines: Sequence[str], docids: Sequence[Hashable] | None = None) -> list[str]:
            pairs = zip(lines, repeat(None, len(lines)) if docids is None else docids, strict=True)
            contexts = [history.before(line, docid) for line, docid in pairs]
            return self.translate_after(contexts, lines, to=to, source=source, beam=beam)

        return translate

    def translate_after(
        self,
        contexts: Iterable[Sequence[str]],
        lines: Iterable[str],
        *,
        to: str | None = None,
        source: str | None = None,
        beam: int | None = None,
    ) -> list[str]:
        """Translates each line as if it followed the lines of its context."""
        found = self.n_best(lines, 1, contexts=contexts, to=to, source=source, beam=beam)
        return [best.text for (best,) in found]

    def n_best(
        self,
        lines: Iterable[str],
        count: int,
        *,
        contexts: Iterable[Sequence[str]] | None = None,
        to: str | None = None,
        source: str | None = None,
        beam: int | None = None,
    ) -> list[list[Scored]]:
        """Up to `count` different translations of each line, best first. Without `contexts`, the lines are one text."""
        if isinstance(lines, str):
            raise TypeError("this takes a list of lines; put a single sentence in a list")
        source, target = choose_languages(self._engine, source, to)
        if beam is not None and not 1 <= beam <= self._engine.max_beam:
            raise InputError(f"the beam must be from 1 to {self._engine.max_beam}, not {beam}")
        if not 1 <= count <= (most := min(beam or _MOST_ALTERNATIVES, _MOST_ALTERNATIVES)):
            raise InputError(f"an n-best list can have from 1 to {most} translations here, not {count}")
        if contexts is None:
            contexts = map(History(self.context_sentences).before, lines := list(lines))
        translate = self._engine.towards(target, source, beam, count)
        joint = "" if languages.base(target) in languages.UNSPACED else " "
        translations = []
        for chunk in chunked(zip(contexts, lines, strict=True), _LINES_AT_ONCE):
            split = self._windows(chunk)
            distinct = list(dict.fromkeys(window for windows in split for window in windows))
            done = dict(zip(distinct, translate(distinct), strict=True))
            translations += [_joined([done[window] for window in windows], joint, count) for windows in split]
        return translations

    def score(
        self, pairs: Iterable[tuple[Window, Window]], *, to: str | None = None, source: str | None = None
    ) -> list[float]:
        """The log-probability of each translation of a source. Both are lists: earlier sentences, then the one scored.

        Only a 2-to-2 model reads the earlier translations, and it reads no source that lacks one.
        """
        engine, (_, target) = self._neural("score translations"), choose_languages(self._engine, source, to)
        pairs = list(pairs)
        if any(isinstance(side, str) for pair in pairs for side in pair):
            raise TypeError("score takes pairs of lists; put a single sentence in a list")
        cleaned = [([*map(clean, original)], [*map(clean, translation)]) for original, translation in pairs]
        return [score for chunk in chunked(cleaned, _LINES_AT_ONCE) for score in engine.score(target, chunk)]

    def encode(self, lines: Iterable[str], *, language: str, to: str | None = None) -> np.ndarray:
        """A row for each line: the encoder's vector for it, when it is to be translated into `to`.

        `language` is any of the model's, a target too. Vectors are comparable only if they have the same `to`.
        """
        engine, (_, target) = self._neural("encode sentences"), choose_languages(self._engine, None, to)
        if isinstance(lines, str):
            raise TypeError("encode takes a list of lines; put a single sentence in a list")
        source = known_language(language, sorted({*self.sources, *self.targets}), "from")
        return engine.summaries(Direction(source, target), [*map(clean, lines)])

    def attention(
        self, lines: Sequence[str], *, to: str | None = None, source: str | None = None, translation: str | None = None
    ) -> bytes:
        """An SVG picture of where the model looks as it translates the last sentence of `lines`.

        A model without context writes `translation`, if there is one and the line is not split.
        """
        engine, (_, target) = self._neural("show attention"), choose_languages(self._engine, source, to)
        history = History(self.context_sentences)
        filled = [pair for pair in ((history.before(line), line) for line in lines) if clean(pair[1])]
        if not filled:
            raise InputError("there is no sentence to draw; give it as the last line, after any earlier ones")
        (windows,) = self._windows(filled[-1:])
        is_given = translation is not None and len(windows) == 1 and not self.context_sentences
        return attention_svg(engine.attention(target, windows[-1], translation if is_given else None))

    def _windows(self, pairs: Sequence[tuple[Sequence[str], str]]) -> list[list[tuple[str, ...]]]:
        """For each context and line, a window for each part that the line is split into."""
        parts = functools.cache(lambda line: tuple(split_line(clean(line), self._engine.fits)))
        split, most = [], self.context_sentences
        for context, line in pairs:
            sentences = (*(part for earlier in context for part in parts(earlier)), *parts(line))
            own = range(len(sentences) - len(parts(line)), len(sentences))
            split.append([sentences[max(0, at - most) : at + 1] for at in own])
        return split

    def _neural(self, action: str) -> "NeuralEngine":
        from xljax.serving.neural import NeuralEngine

        if not isinstance(self._engine, NeuralEngine):
            raise InputError(f"a phrase-based model cannot {action}; give a neural run")
        return self._engine


def _joined(parts: Sequence[Sequence[Scored]], joint: str, count: int) -> list[Scored]:
    """The best different ways to take one translation of each part."""
    best = [Scored("", 0.0)]
    for options in parts:
        longer = (Scored(joint.join(filter(None, (a.text, b.text))), a.score + b.score) for a in best for b in options)
        distinct: dict[str, Scored] = {}
        for option in sorted(longer, key=lambda option: -option.score):
            distinct.setdefault(option.text, option)
        best = list(distinct.values())[:count]
    return best
