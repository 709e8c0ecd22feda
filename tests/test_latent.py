import json
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import lines_of

from xljax import InputError, Translator
from xljax.cli import main
from xljax.evaluation.latent import analyse
from xljax.report.latent import latent_svg


def clouds(gap, noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 12)) * np.linspace(3, 1, 12)
    return np.float32(x), np.float32(x + noise * rng.normal(size=x.shape) + gap * np.eye(12)[-1])


def test_the_figures_are_those_of_plain_numpy():
    x, y = clouds(2.5, 1.2)
    found, both = analyse(x, y), np.float64([*x, *y])
    u, s, _ = np.linalg.svd(both - both.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(found.points.reshape(-1, 2)), np.abs(u * s)[:, :2], atol=2e-3)
    np.testing.assert_allclose(found.variance, (s**2 / np.sum(s**2))[:2], rtol=1e-4)

    labels = np.repeat([-1, 1], 200)
    cosines = x @ y.T / np.outer(*np.linalg.norm([x, y], axis=2))
    right = np.r_[cosines.argmax(axis=0), cosines.argmax(axis=1)] == np.tile(np.arange(200), 2)
    assert 0.3 < right.mean() < 0.99 and found.figures["nearest_is_translation"] == pytest.approx(right.mean())
    assert found.figures["language_in_first_component"] == pytest.approx(
        np.corrcoef(u[:, 0], labels)[0, 1] ** 2, abs=1e-4
    )
    told = []
    for half in (0, 1):
        known, mean = both[half::2], both[half::2].mean(axis=0)
        ridge = np.sqrt(0.1 * np.sum((known - mean) ** 2) / 12) * np.eye(12)
        weights = np.linalg.lstsq(np.r_[known - mean, ridge], np.r_[labels[half::2], np.zeros(12)])[0]
        told += list(np.sign((both[1 - half :: 2] - mean) @ weights) == labels[1 - half :: 2])
    assert 0.6 < np.mean(told) < 0.95 and found.figures["language_probe"] == pytest.approx(np.mean(told))


def test_languages_that_have_met_are_told_from_those_that_have_not():
    met, apart = (analyse(*clouds(gap, 0.05)).figures for gap in (0, 40))
    assert met["nearest_is_translation"] == 1 and met["language_probe"] < 0.6 and met["language_variance"] < 0.01
    assert apart["language_probe"] == 1 and apart["language_in_first_component"] > 0.99
    assert apart["nearest_is_translation_centred"] == 1 > apart["nearest_is_translation"]


def test_vectors_that_are_all_alike_give_a_picture_whose_labels_stay_text():
    found = analyse(*np.ones((2, 5, 4), np.float32))
    assert np.isfinite([*found.figures.values(), *found.variance]).all()
    picture = ElementTree.fromstring(latent_svg(found, ["en", "fr"], "<script>"))
    assert "<script>" in [element.text for element in picture]


def test_any_neural_run_is_analysed(trained, corpus, tmp_path, capfd):
    assert main(["latent", str(trained), "--corpus", str(corpus), "--plots", str(tmp_path), "--json"]) == 0
    (figures,) = json.loads(capfd.readouterr().out)["latent"]["ja-vi"].values()
    assert [path.name for path in tmp_path.iterdir()] == ["ja-vi.best.svg"]

    translator, sides = Translator.load(trained), {name: lines_of(corpus / f"dev.{name}") for name in ("ja", "vi")}
    vectors = [translator.encode(lines, language=name, to="vi") for name, lines in sides.items()]
    assert figures["pairs"] == len(sides["ja"]) and figures["variance"] == pytest.approx(analyse(*vectors).variance)
    long = "".join(sides["ja"][:12])
    alone = translator.encode([sides["ja"][3], "", "猫" * 5000, long, long + "猫" * 9], language="ja", to="vi")
    assert not np.allclose(*alone[-2:], atol=1e-4)
    np.testing.assert_allclose(alone[0], vectors[0][3], atol=1e-4)
    assert np.isfinite(alone).all()
    with pytest.raises(InputError, match="ja, vi"):
        translator.encode(["Hallo"], language="de", to="vi")
