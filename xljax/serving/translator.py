"""Raw text in, raw text out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from xljax.data import languages
from xljax.data.languages import Direction
from xljax.data.splitting import split_line
from xljax.data.text import chunked, clean
from xljax.errors import InputError
from xljax.runtime.files import PathLike, user_path
from xljax.runtime.run_folder import PHRASES, check_format

_LINES_AT_ONCE = 4096


class Engine(Protocol):
    """A kind of model."""

    directions: list[Direction]  # those that were asked for
    extra_directions: list[Direction]
    max_beam: int

    def fits(self, text: str) -> bool: ...

    def towards(self, target: str, source: str | None, beam: int | None) -> Callable[[Sequence[str]], list[str]]:
        """What translates clean texts that fit."""


class Translator:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._directions = engine, engine.directions + engine.extra_directions

    @classmethod
    def load(cls, run: PathLike, *, bert: PathLike | None = None) -> "Translator":
        """Opens a run folder. `bert` says where a fused model's BERT is now, if it has moved."""
        folder = user_path(run)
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

    def translate(
        self, lines: Iterable[str], *, to: str | None = None, source: str | None = None, beam: int | None = None
    ) -> list[str]:
        """One translation for each line, in order. `to` can be left out where there is only one choice."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; put a single sentence in a list")
        source, target = choose_languages(self._engine, source, to)
        if beam is not None and not 1 <= beam <= self._engine.max_beam:
            raise InputError(f"the beam must be from 1 to {self._engine.max_beam}, not {beam}")
        translate = self._engine.towards(target, source, beam)
        joint = "" if languages.base(target) in languages.UNSPACED else " "
        translations = []
        for chunk in chunked(lines, _LINES_AT_ONCE):
            split = [list(split_line(clean(line), self._engine.fits)) for line in chunk]
            distinct = list(dict.fromkeys(part for parts in split for part in parts))
            done = dict(zip(distinct, translate(distinct), strict=True))
            translations += [joint.join(filter(None, map(done.get, parts))) for parts in split]
        return translations


def choose_languages(engine: Engine, source: str | None, to: str | None) -> tuple[str | None, str]:
    """As the engine names them. The target can be left out where there is only one choice."""
    known = engine.directions + engine.extra_directions
    sources, targets = (sorted(set(names)) for names in zip(*known, strict=True))
    source = source and _known(source, sources, "from")
    if to is not None:
        return source, _known(to, targets, "into")
    for directions in (engine.directions, known):
        choices = {direction.target for direction in directions if source in (None, direction.source)}
        if len(choices) == 1:
            return source, choices.pop()
        if choices:
            break
    raise InputError(f"this model translates into {', '.join(targets)}; choose one with --to")


def _known(code: str, known: Sequence[str], preposition: str) -> str:
    if (language := languages.find(code, known)) is None:
        raise InputError(f"this model does not translate {preposition} {code!r}; it has {', '.join(known)}")
    return language
