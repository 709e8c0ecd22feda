"""Writes the demo corpus as an ordinary corpus folder."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path

from filelock import FileLock

from xljax.data.demo.grammar import GENDERS, PRONOUN_REACH, Grammar, Pronoun, Sentence
from xljax.data.demo.surface import STYLES, lexicons, realise
from xljax.runtime.files import cache_dir, write_bytes

_EDITION = 1  # names the cached copy; raise it when the text changes
_PRONOUN_SIZES = {"train": 12_000, "held_out": 800, "mono": 0}
_NOTICE = "A synthetic corpus made by xljax. Its words are invented, and belong to no real language."


def demo_corpus(kind: str = "plain") -> Path:
    """The folder of the "plain" demo corpus or the one full of "pronouns", written on first use."""
    pronouns = kind == "pronouns"
    folder = cache_dir("demo") / f"{'pronouns' if pronouns else 'synthetic'}-{_EDITION}"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "README").exists():
            write_demo(folder, pronouns=pronouns, **(_PRONOUN_SIZES if pronouns else {}))
    return folder


def write_demo(
    folder: Path, *, train: int = 2400, held_out: int = 150, mono: int = 20000, seed: int = 0, pronouns: bool = False
) -> None:
    """Writes about that many lines of each split, in whole documents. `docs/data.md` lists the files."""
    grammar, words = Grammar(seed), lexicons(seed)

    def write(name: str, lines: Iterable[object]) -> None:
        write_bytes(folder / name, "".join(f"{line}\n" for line in lines).encode())

    def speaker(language: str) -> Callable[[Sentence], str]:
        return lambda sentence: realise(sentence, STYLES[language], words[language])

    def write_split(split: str, size: int, languages: Iterable[str]) -> None:
        lines: list = []
        while len(lines) < size:
            start = len(lines)
            lines += [(f"{split}-{start}", sentence) for sentence in grammar.document(pronouns=pronouns)]
        for language in languages:
            write(f"{split}.{language}", map(speaker(language), (line for _, line in lines)))
        if split != "mono":
            write(f"{split}.docids", (document for document, _ in lines))
            subjects = (line.subject for _, line in lines)
            write(f"{split}.antecedents", (s.distance if isinstance(s, Pronoun) else 0 for s in subjects))
        for source, target in permutations(STYLES, 2) if pronouns and split == "test" else ():
            if STYLES[target].gendered and not STYLES[source].gendered:
                write(f"contrastive.{source}-{target}", _contrastive(lines, speaker(source), speaker(target)))

    for split, size in (("test", held_out), ("dev", held_out), ("train", train)):
        write_split(split, size, STYLES)
    for language in STYLES:
        write_split("mono", mono, [language])
    for source, target in permutations(STYLES, 2):
        concepts = (concept for concept in words[source] if concept[0] not in ("pronoun", "particle"))
        write(f"lexicon.{source}-{target}", (f"{words[source][c]}\t{words[target][c]}" for c in concepts))
    write("README", [_NOTICE])


def _contrastive(
    lines: Sequence[tuple[str, Sentence]], source: Callable[[Sentence], str], target: Callable[[Sentence], str]
) -> Iterator[str]:
    """An item for each pronoun, against the same sentence with each other gender."""
    for at, (document, sentence) in enumerate(lines):
        if isinstance(pronoun := sentence.subject, Pronoun):
            window = [line for home, line in lines[max(0, at - PRONOUN_REACH) : at + 1] if home == document]
            others = (Pronoun(gender, pronoun.distance) for gender in range(GENDERS) if gender != pronoun.gender)
            item = {
                "source": [*map(source, window)],
                "target": [*map(target, window)],
                "wrong": [target(dataclasses.replace(sentence, subject=other)) for other in others],
                "kind": f"{pronoun.distance} back",
            }
            yield json.dumps(item, ensure_ascii=False)
