"""Attention as an SVG heat map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xljax.report.svg import FONT, Picture, extent

_CELL, _GAP = 18, 8
_COLOURS = {"context": "#c2410c", "sentence": "#1d4ed8"}
_FAINTEST = 0.005


class Panel(NamedTuple):
    pieces: Sequence[str]
    weights: np.ndarray  # [output piece, piece]


class Attention(NamedTuple):
    output: Sequence[str]
    context: Panel
    sentence: Panel


def attention_svg(attention: Attention) -> bytes:
    """A row for each piece of the translation, and a column for each piece that was read."""
    panels = {name: panel for name in _COLOURS if (panel := getattr(attention, name)).pieces}
    left = extent(attention.output) + 2 * _GAP
    top = extent([piece for panel in panels.values() for piece in panel.pieces]) + _CELL + 2 * _GAP
    height = _CELL * len(attention.output)
    picture = Picture()
    add = picture.add
    for row, piece in enumerate(attention.output):
        add("text", piece, x=left - _GAP, y=top + _CELL * row + FONT + 1, text_anchor="end")
    for name, panel in panels.items():
        add("text", name, x=left, y=_CELL, fill=_COLOURS[name], font_weight="bold")
        for column, piece in enumerate(panel.pieces):
            add("text", piece, transform=f"translate({left + _CELL * column + FONT + 1} {top - _GAP}) rotate(-90)")
        for row, column in np.argwhere(panel.weights >= _FAINTEST).tolist():
            weight, place = panel.weights[row, column], {"x": left + _CELL * column, "y": top + _CELL * row}
            cell = add(
                "rect", None, None, **place, width=_CELL, height=_CELL, fill=_COLOURS[name], opacity=f"{weight:.3f}"
            )
            add("title", f"{attention.output[row]} ← {panel.pieces[column]}: {weight:.2f}", cell)
        width = _CELL * len(panel.pieces)
        add("rect", x=left, y=top, width=width, height=height, fill="none", stroke="#999")
        left += max(width, extent([name])) + _CELL
    return picture.finished(left, top + height + _GAP)
