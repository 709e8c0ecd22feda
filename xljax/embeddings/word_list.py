"""The words to look up, one a line, as they arrive."""

import re
from collections.abc import Callable, Iterator

from xljax.data.cells import unquoted
from xljax.data.text import arriving_lines
from xljax.errors import InputError

_SECOND_COLUMN = re.compile(r"\t|;|(?<!\d),|,(?!\d)")


def arriving_words(descriptor: int, name: str, is_known: Callable[[str], bool]) -> Iterator[list[str]]:
    """A line that is no known word loses a spreadsheet's marks, since subwords would give even those a vector."""
    number = 0
    for lines in arriving_lines(descriptor, name):
        words = []
        for word in (part.strip(" \t") for line in lines for part in line.split("\r")):
            number += 1
            if not is_known(word):
                cell = word.rstrip(",;")
                word = unquoted(cell)
                if word == cell and _SECOND_COLUMN.search(cell):
                    raise InputError(f"{name}, line {number}: several columns; give one word on each line")
            if word:
                words.append(word)
        yield words
