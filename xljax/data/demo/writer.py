"""Writes the demo corpus as an ordinary corpus folder."""

from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

from filelock import FileLock

from xljax.data.demo.grammar import Grammar, Pronoun
from xljax.data.demo.surface import STYLES, lexicons, realise
from xljax.runtime.files import cache_dir, write_bytes

_EDITION = 1  # names the cached copy; raise it when the text changes
_PRONOUN_RATE = 0.15
_NOTICE = "A synthetic corpus made by xljax. Its words are invented, and belong to no real language."


def demo_corpus() -> Path:
    """The folder of the default demo corpus, written on first use."""
    folder = cache_dir("demo") / f"synthetic-{_EDITION}"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "README").exists():
            write_demo(folder)
    return folder


def write_demo(folder: Path, *, train: int = 2400, held_out: int = 150, mono: int = 20000, seed: int = 0) -> None:
    """Writes about that many lines of each split, in whole documents. `docs/data.md` lists the files."""
    grammar, words = Grammar(seed), lexicons(seed)

    def write(name: str, lines: Iterable[object]) -> None:
        write_bytes(folder / name, "".join(f"{line}\n" for line in lines).encode())

    def write_split(split: str, size: int, languages: Iterable[str]) -> None:
        lines: list = []
        while len(lines) < size:
            start = len(lines)
            lines += [(f"{split}-{start}", sentence) for sentence in grammar.document(_PRONOUN_RATE)]
        for language in languages:
            write(f"{split}.{language}", (realise(line, STYLES[language], words[language]) for _, line in lines))
        if split != "mono":
            write(f"{split}.docids", (document for document, _ in lines))
            subjects = (line.subject for _, line in lines)
            write(f"{split}.antecedents", (s.distance if isinstance(s, Pronoun) else 0 for s in subjects))

    for split, size in (("test", held_out), ("dev", held_out), ("train", train)):
        write_split(split, size, STYLES)
    for language in STYLES:
        write_split("mono", mono, [language])
    for source, target in permutations(STYLES, 2):
        concepts = (concept for concept in words[source] if concept[0] not in ("pronoun", "particle"))
        write(f"lexicon.{source}-{target}", (f"{words[source][c]}\t{words[target][c]}" for c in concepts))
    write("README", [_NOTICE])
