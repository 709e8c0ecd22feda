"""Monolingual text as word numbers on disk, cut in parallel and streamed: memory grows with the vocabulary alone."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from xljax.data.ragged import spans
from xljax.data.text import read_blocks
from xljax.data.words import WordTokenizer
from xljax.runtime import hosts
from xljax.runtime.files import atomic, read_json, write_bytes, write_json
from xljax.runtime.workers import cpu_count, in_processes

LINE_END = -1
_TOKEN = np.dtype("<i4")
_BLOCK_BYTES = 1 << 22
_BLOCKS_WORTH_PROCESSES = 3


@dataclasses.dataclass(frozen=True, eq=False)
class WordCorpus:
    words: list[str]  # every distinct word, the most frequent first
    counts: np.ndarray
    tokens: np.ndarray  # places in `words`, with LINE_END after each line
    tokenizer: WordTokenizer

    @classmethod
    def cached(
        cls, folder: Path, paths: Sequence[Path], language: str = "", kind: type[WordTokenizer] = WordTokenizer
    ) -> "WordCorpus":
        """The corpus in `folder`, first made from the raw text in `paths` if it isn't there."""
        if not (folder / "words.json").exists():
            if hosts.is_first():
                blocks = chain.from_iterable(read_blocks(path, _BLOCK_BYTES) for path in paths)
                first = list(islice(blocks, _BLOCKS_WORTH_PROCESSES))
                tokenizer = kind.learn("".join(first), language)
                parallel = len(first) == _BLOCKS_WORTH_PROCESSES and cpu_count() > 1
                _write(folder, _numbered(tokenizer, chain(first, blocks), parallel), tokenizer)
            hosts.send(folder, ["tokens", "units.model", "words.json"])
        saved = read_json(folder / "words.json")
        tokens = np.memmap(folder / "tokens", _TOKEN, "r") if (folder / "tokens").stat().st_size else np.empty(0)
        tokenizer = kind(saved["language"], (folder / "units.model").read_bytes())
        return cls(saved["words"], np.array(saved["counts"], np.int64), np.asarray(tokens, _TOKEN), tokenizer)


def fingerprint(paths: Sequence[Path]) -> str:
    """Of the files' text, which is also checked on the way."""
    digest = hashlib.sha256()
    for path in paths:
        for block in read_blocks(path, _BLOCK_BYTES):
            digest.update(block.encode())
    return digest.hexdigest()[:16]


Numbered = tuple[list[str], np.ndarray]  # a block's distinct words, and its text as places among them


def _numbered(tokenizer: WordTokenizer, blocks: Iterable[str], parallel: bool) -> Iterator[Numbered]:
    if not parallel:
        return (_number(tokenizer, block) for block in blocks)
    return in_processes(_number, tokenizer, blocks)


def _number(tokenizer: WordTokenizer, block: str) -> Numbered:
    chunks: list[str] = []
    for line in block.split("\n"):
        chunks += tokenizer.chunks(line)
        chunks.append("\n")
    chunks.pop()
    chunk_numbers: dict[str, int] = defaultdict(count().__next__)
    text = np.fromiter(map(chunk_numbers.__getitem__, chunks), np.int32, len(chunks))
    cuts = [[chunk] if chunk == "\n" else tokenizer.forms_of(chunk) for chunk in chunk_numbers]
    numbers: dict[str, int] = defaultdict(count().__next__)
    flat = np.array([numbers[word] for cut in cuts for word in cut], np.int32)
    lengths = np.array([len(cut) for cut in cuts], np.int64)
    return list(numbers), flat[spans((lengths.cumsum() - lengths)[text], lengths[text])]


def _write(folder: Path, blocks: Iterable[Numbered], tokenizer: WordTokenizer) -> None:
    numbers = defaultdict(count(1).__next__, {"\n": 0})
    counts = np.zeros(1, np.int64)
    with atomic(folder / "tokens") as scratch, scratch.open("wb+") as file:
        for words, text in blocks:
            known = np.fromiter(map(numbers.__getitem__, words), _TOKEN, len(words))
            counts = np.pad(counts, (0, len(numbers) - len(counts)))
            counts[known] += np.bincount(text, minlength=len(known))
            file.write(known[text].tobytes())
        order = 1 + np.argsort(-counts[1:], kind="stable")
        ranks = np.full(len(counts), LINE_END, _TOKEN)
        ranks[order] = np.arange(len(order))
        file.seek(0)
        while raw := file.read(_BLOCK_BYTES):
            file.seek(-len(raw), 1)
            file.write(ranks[np.frombuffer(raw, _TOKEN)].tobytes())
    spellings = list(numbers)
    write_bytes(folder / "units.model", tokenizer.units)
    vocabulary = {"words": [spellings[number] for number in order], "counts": counts[order].tolist()}
    write_json(folder / "words.json", {"language": tokenizer.language} | vocabulary)
