"""The stages of one seed. Each is saved where every variant that needs it finds it, and so runs once."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from xljax.embeddings import SharedSpace
from xljax.embeddings.trained import TrainedVectors
from xljax.embeddings.transform import Transform
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.mapping.settings import skip_gram_settings
from xljax.experiments.pbsmt.rounds import Systems
from xljax.experiments.pbsmt.unsupervised import Unsupervised
from xljax.experiments.pseudo_corpus.corpus import PseudoCorpus, rows_of
from xljax.experiments.pseudo_corpus.plan import Plan
from xljax.phrase.drawing import drawn
from xljax.phrase.lexicon import Lexicon
from xljax.phrase.links import AlignedText
from xljax.runtime.files import read_json, write_bytes, write_json
from xljax.runtime.progress import log
from xljax.training.bivec import bivec_trainer, separated
from xljax.training.word_vectors import WordVectorTrainer

_BIVEC_EPOCHS = 0.5  # of the augmented text's; bivec's text is twice as long


class Trial:
    def __init__(self, plan: Plan, seed: int, folder: Path) -> None:
        self._plan, self._folder, self._embedding = plan, folder, plan.embedding.for_seed(seed, folder)
        self._config, self._texts = self._embedding.config, plan.translation.texts
        self._pseudo = functools.cache(self._translated)

    def results(self) -> dict[str, Any]:
        """The first variant's scores, with those of its own vectors before under "baseline", and of every other."""
        plan, folder, (first, *others) = self._plan, self._folder, self._plan.variants
        before = _saved(folder / "baseline", lambda: self._embedding.scores(self._baseline))
        translator = _saved(folder / "rounds", lambda: self._translator[1])
        after = _saved(folder / "variants" / first, lambda: self._variant(first, folder))
        stages: dict[str, Callable[[Path], dict[str, Any]]] = {
            name: functools.partial(self._variant, name) for name in others
        }
        stages |= {"control": functools.partial(self._control, *plan.control)} if plan.control else {}
        stages |= {name: {"bivec": self._bivec, "reuse": self._reuse}[name] for name in plan.extras}
        variants = {
            name: _saved(folder / "variants" / name, functools.partial(stage, folder / "variants" / name))
            for name, stage in stages.items()
        }
        sides = dict.fromkeys(side for variant in plan.variants for side in plan.sides(variant))
        return translator | after | {
            "baseline": translator["baseline"] | before,
            "augmented": first,
            "variants": variants,
            "diversity": {side: self._pseudo(side).diversity() for side in sides},
        }  # fmt: skip

    @functools.cached_property
    def _baseline(self) -> SharedSpace:
        return self._embedding.mapped(self._folder / "baseline")

    @functools.cached_property
    def _translator(self) -> tuple[Systems, dict[str, Any]]:
        return self._plan.translation.train(self._embedding, lambda: self._baseline, self._folder)

    def _translated(self, side: str) -> PseudoCorpus:
        """Into `side`, from the other language."""
        direction = self._plan.pair if side == self._plan.pair.target else self._plan.pair.reverse
        source, target = (self._texts[name] for name in direction)
        return PseudoCorpus(self._config, self._folder, source, target, lambda: self._translator[0][direction])

    def _variant(self, name: str, out: Path) -> dict[str, Any]:
        sides = self._plan.sides(name)
        trained = {side: self._augmented(self._pseudo(side), self._folder) for side in sides}
        draw = (lambda space: self._drawn(space, sides[-1], out)) if self._config.pseudo.pull else None
        return self._remapped(out, trained, draw)

    def _remapped(
        self, out: Path, trained: dict[str, TrainedVectors], finish: Callable[[SharedSpace], SharedSpace] | None = None
    ) -> dict[str, Any]:
        space = self._embedding.mapped(out, trained, finish)
        return self._embedding.scores(space, {side: result.vectors for side, result in trained.items()})

    def _augmented(self, pseudo: PseudoCorpus, folder: Path) -> TrainedVectors:
        name, settings = pseudo.target.name, dataclasses.replace(skip_gram_settings(self._config), min_count=1)
        own = self._embedding.trained(name)
        trainer = WordVectorTrainer(pseudo.appended(own.vectors), settings, f"{name} and its pseudo-corpus")
        # What a warm start brought is not in the text, and would be lost.
        parent = own if self._config.train.init_from else None
        return self._embedding.embed(trainer, folder / "augmented" / f"{name}.vec", parent, self._config.pseudo.epochs)

    def _drawn(self, space: SharedSpace, side: str, out: Path) -> SharedSpace:
        """With each word drawn towards its translations. The lexicon that aligning gives is written too."""
        pseudo = self._pseudo(side)
        source, target = pseudo.source.name, pseudo.target.name
        path = self._folder / "pseudo" / f"links.{source}-{target}.safetensors"
        words = pseudo.source.vocabulary.words, pseudo.target.vocabulary.words
        if not path.exists():
            log.info("Aligning %s with its translation", source)
            Lexicon.of(words, (AlignedText.of(*part) for part in pseudo.parts())).save(path)
        lexicon, vectors = Lexicon.load(path, words), dict(space.vectors)
        for own, other, way in ((source, target, lexicon), (target, source, lexicon.reversed())):
            vectors[own] = drawn(space.vectors[own], space.vectors[other], way, self._config.pseudo.pull)
            lines = (f"{word}\t{translation}\t{share:.4f}\n" for word, translation, share in way.best())
            write_bytes(out / "vectors" / f"lexicon.{own}-{other}.txt", "".join(lines).encode())
        return dataclasses.replace(space, vectors=vectors)

    def _control(self, embedding: Embedding, translation: Unsupervised, out: Path) -> dict[str, Any]:
        """Text from a third language has the machine's habits too, but knows nothing of the other side."""
        embedding, home = embedding.for_seed(self._config.seed, self._folder), out / "translator"
        (direction,) = translation.pairs
        systems, _ = translation.train(embedding, lambda: embedding.mapped(home), home)
        source, target = (translation.texts[name] for name in direction)
        trained = self._augmented(PseudoCorpus(self._config, out, source, target, lambda: systems[direction]), out)
        return self._remapped(out, {target.name: trained})

    def _bivec(self, out: Path) -> dict[str, Any]:
        pseudo = self._pseudo(self._plan.sides(self._plan.variants[0])[-1])
        own = {text.name: self._embedding.trained(text.name).vectors for text in (pseudo.source, pseudo.target)}
        words, rows = [side.words for side in own.values()], [rows_of(self._texts[k], side) for k, side in own.items()]
        trainer = bivec_trainer(pseudo.pairs, words, rows, skip_gram_settings(self._config))
        trained = self._embedding.embed(trainer, out / "joint.vec", share=_BIVEC_EPOCHS * self._config.pseudo.epochs)
        sides = dict(zip(own, separated(trained.vectors, words), strict=True))
        unchanged = Transform(np.zeros(trained.vectors.dim, np.float32), np.eye(trained.vectors.dim, dtype=np.float32))
        vectors = {name: sides[name] for name in self._baseline.vectors}
        # It is as well aligned as the space that its text came from.
        space = SharedSpace(vectors, dict.fromkeys(vectors, unchanged), {}, self._baseline.alignments)
        space.save(out / "vectors")
        return self._embedding.scores(space, vectors)

    def _reuse(self, out: Path) -> dict[str, Any]:
        _, scores = self._plan.translation.train(self._embedding, lambda: SharedSpace.load(self._folder), out)
        return {key: value for key, value in scores.items() if key != "samples"}


def _saved(folder: Path, scores: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if not (folder / "scores.json").exists():
        write_json(folder / "scores.json", scores())
    return read_json(folder / "scores.json")
