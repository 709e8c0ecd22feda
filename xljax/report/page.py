"""One HTML page that needs no other file, runs no script and makes no request."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from xljax.report.svg import inline


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # each starts with its label
    note: str = ""
    language: str = ""  # of the cells, where they are words and not figures
    label_language: str = ""


class Figure(NamedTuple):
    title: str
    svg: bytes
    language: str = ""


class Line(NamedTuple):
    label: str
    text: str
    language: str


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    examples: Sequence[tuple[str, Sequence[Sequence[Line]]]] = ()  # under titles
    is_folded: bool = False


def page_html(title: str, notes: Sequence[str], sections: Sequence[Section]) -> bytes:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("xljax.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"inline": inline, "tag": lambda language: language.replace("_", "-")}
    filled = [section for section in sections if section.tables or section.figures or section.examples]
    page = environment.get_template("page.html").render(title=title, notes=notes, sections=filled)
    return page.encode(errors="replace")
