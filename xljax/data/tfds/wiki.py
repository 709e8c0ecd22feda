"""The sentences of a Wiki-40B article."""

from collections.abc import Iterator
from itertools import pairwise

import regex

_MARKER = regex.compile(r"_START_(ARTICLE|SECTION|PARAGRAPH)_")
_SENTENCE_END = regex.compile(
    r"""
    [「『（] [^「『（」』）]* [」』）] (*SKIP)(*FAIL)  # a quotation is part of the sentence around it
    | [。！？]+ [」』）”]*
    | [.!?…।؟] (?<! \b (?: \p{Lu} | Mrs? | Ms | Dr | St | Prof | No | vs | T[PpS] ) \. )
      ["'”’»)]* (?= \s+ [^\s\p{Ll}] )
    """,
    regex.VERBOSE,
)


def sentences(article: str) -> Iterator[str]:
    """Titles are left out. Text before any marker counts as paragraphs."""
    parts = ["PARAGRAPH", *_MARKER.split(article)]
    for kind, text in zip(parts[::2], parts[1::2], strict=True):
        if kind == "PARAGRAPH":
            for paragraph in text.replace("_NEWLINE_", "\n").split("\n"):
                cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(paragraph)), len(paragraph)]
                yield from filter(None, (paragraph[start:end].strip() for start, end in pairwise(cuts)))
