"""Sentence vectors on their first two principal components, with each pair of translations joined."""

from collections.abc import Sequence

import numpy as np

from xljax.evaluation.latent import Latent
from xljax.report.svg import FONT, Picture

_SIDE, _LEFT, _TOP, _INSET = 340, 30, 48, 8
_COLOURS = ("#1d4ed8", "#ea580c")
_MOST_PAIRS = 250


def latent_svg(latent: Latent, languages: Sequence[str], title: str) -> bytes:
    points = latent.points[:, :: -(-latent.points.shape[1] // _MOST_PAIRS)] * [1, -1]
    least, most = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    # One scale for both axes, so that distances can be compared.
    scale = (_SIDE - 2 * _INSET) / max((most - least).max(), 1e-30)
    places = np.round((points - (least + most) / 2) * scale + _SIDE / 2 + [_LEFT, _TOP]).astype(int).tolist()

    picture, figures = Picture(), latent.figures
    picture.add("text", title, x=_LEFT, y=FONT + 6, font_weight="bold")
    found, told = figures["nearest_is_translation"], figures["language_probe"]
    picture.add("text", f"nearest is the translation {found:.0%}, language probe {told:.0%}", x=_LEFT, y=_TOP - 10)
    picture.add("rect", x=_LEFT, y=_TOP, width=_SIDE, height=_SIDE, fill="none", stroke="#999")
    links = "".join(f"M{a} {b}L{c} {d}" for (a, b), (c, d) in zip(*places, strict=True))
    picture.add("path", d=links, stroke="#999", stroke_width=0.5, opacity=0.6)
    for row, (language, colour, side) in enumerate(zip(languages, _COLOURS, places, strict=True), 1):
        dots = "".join(f"M{x} {y}h0" for x, y in side)
        picture.add("path", d=dots, stroke=colour, stroke_width=5, stroke_linecap="round", opacity=0.75)
        picture.add("text", f"● {language}", x=_LEFT + _INSET, y=_TOP + row * (FONT + 4), fill=colour)
    first, second = (f"component {n} ({share:.1%} of variance)" for n, share in enumerate(latent.variance, 1))
    picture.add("text", first, x=_LEFT + _SIDE // 2, y=_TOP + _SIDE + FONT + 6, text_anchor="middle")
    upright = f"translate({_LEFT - 8} {_TOP + _SIDE // 2}) rotate(-90)"
    picture.add("text", second, transform=upright, text_anchor="middle")
    return picture.finished(_LEFT + _SIDE + _INSET, _TOP + _SIDE + _LEFT)
