"""Writes `format-N.zip`: small folders of each kind as this version stores them, and what they give.

Run it once for each new format. Earlier archives stay as they are, since `test_stored.py` opens them all.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from xljax import SharedSpace, Translator
from xljax.data.demo import write_demo
from xljax.embeddings import Dictionary, Vectors, map_vectors
from xljax.experiments.config import load_config
from xljax.experiments.run import run
from xljax.runtime.run_folder import FORMAT

PLACE = "/stored"  # stands for wherever the archive is unpacked
NEURAL = {"model.width": 16, "model.encoder_layers": 1, "model.decoder_layers": 1, "data.vocabulary": 400}
NEURAL |= {"train.steps": 50, "train.batch_tokens": 256, "train.precision": "float32", "train.select": "loss"}
NEURAL |= {"data.segmentations": 1, "decode.beam": 1}
RUNS = {"multilingual": NEURAL, "pbsmt": {"data.use": "parallel", "phrase.tuning": 0, "lm.order": 3}}


def train(folder, name):
    keys = RUNS[name] | {"data.dir": folder / "corpus", "data.directions": "en-vi"}
    return run(load_config(name, keys), folder / name)


def answers(folder):
    """Figures that rounding can only nudge, and words that it cannot change."""
    sources, references = ((folder / f"corpus/test.{side}").read_text().splitlines() for side in ("en", "vi"))
    pairs = [([source], [reference]) for source, reference in zip(sources, references, strict=True)]
    return {
        "scores": Translator.load(folder / "multilingual").score(pairs),
        "translations": Translator.load(folder / "pbsmt").translate(sources),
        "words": [found[0].word for found in SharedSpace.load(folder / "mapped").lookup(["a3", "a7"])],
    }


def record(folder):
    write_demo(folder / "corpus", train=40, held_out=4, mono=1)
    for path in list(folder.glob("corpus/*")):
        if path.suffix not in (".en", ".vi") or path.stem == "mono":
            path.unlink()
    for name in RUNS:
        train(folder, name)
    matrix = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
    sides = {"en": ("a", matrix), "vi": ("b", matrix[:, ::-1].copy())}
    vectors = {code: Vectors([f"{letter}{n}" for n in range(60)], rows) for code, (letter, rows) in sides.items()}
    (seeds := folder / "seeds.txt").write_text("".join(f"a{n} b{n}\n" for n in range(10, 60)))
    map_vectors(vectors, dictionaries={"en": Dictionary.read(seeds)}).save(folder / "mapped")
    (folder / "answers.json").write_text(json.dumps(answers(folder)))
    for path in folder.glob("*/config.json"):
        path.write_text(path.read_text().replace(str(folder), PLACE))
    for events in folder.glob("*/tensorboard"):
        shutil.rmtree(events)  # they hold the machine's name
    for picture in [*folder.glob("*/report.html"), *folder.glob("*/attention/*.svg")]:
        picture.unlink()  # only for people to look at
    shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch).resolve())
