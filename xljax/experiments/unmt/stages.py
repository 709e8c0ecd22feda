"""The stages of an unsupervised neural run: a first run for word vectors or a first translator, training, and tests."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from xljax.embeddings import SharedSpace, Vectors
from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping import texts as mapping_texts
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.mono_text import mono_parts
from xljax.experiments.nmt.preparation import Prepared
from xljax.experiments.nmt.stages import steps_of, train_and_test
from xljax.experiments.nmt.warm_start import load_parent
from xljax.experiments.run import run as run_config
from xljax.experiments.sources import Sources, gather_tests
from xljax.experiments.unmt.pseudo_parallel import pseudo_parallel
from xljax.experiments.unmt.settings import start_config
from xljax.experiments.unmt.word_model import PreparedWords
from xljax.runtime.progress import log
from xljax.runtime.workspace import stored
from xljax.serving.phrases import PhraseEngine
from xljax.serving.saved_model import WORD_MODEL, SavedModel
from xljax.training.stepper import Steps


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    prepared, results = prepare(config, folder, saved, started)
    results |= train_and_test(prepared, started)
    if "baseline" in results:
        log.info(
            "%s is the phrase-based translator. After short training it may be the better one", stored(folder / "start")
        )
    return results


def prepare(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> tuple[Prepared, dict[str, Any]]:
    """All that comes before the first step, and the first run's results."""
    texts, sources, parent = _inputs(config, saved)
    start = run_config(start_config(saved.as_given), folder / "start", started)
    config.phrase.pseudo_sentences = config.phrase.pseudo_sentences or sizing.pseudo_sentences(config, sources.mono)
    saved.save()
    if (vectors := folder / "start" / "vectors").exists():
        (folder / "vectors").mkdir(exist_ok=True)
        # One by one, since a remote folder that was left halfway has some in both places.
        for path in list(vectors.iterdir()):
            path.replace(folder / "vectors" / path.name)
        vectors.rmdir()
    results: dict[str, Any] = {
        key: start[key] for key in ("bli", "alignment", "supervision", "neighbours") if key in start
    }
    if config.model.style == WORD_MODEL:
        return PreparedWords(config, folder, saved, sources, texts.files, SharedSpace.load(folder).vectors), results
    engine = PhraseEngine.load(folder / "start")
    train = [pseudo_parallel(config, folder / "pseudo", engine, part) for part in sources.mono]
    baseline = {split: start[split] for split in ("test", "dev") if split in start}
    sources = dataclasses.replace(sources, train=train)
    return Prepared(config, folder, saved, sources, parent=parent), results | {"baseline": baseline}


def steps(config: ConfigDict, folder: Path, saved: SavedConfig) -> Steps:
    """Nothing is trained, so zeros stand in for the first run's vectors, and real text for its translations."""
    texts, sources, parent = _inputs(config, saved)
    embedding = Embedding(start_config(config), folder, saved)
    if config.model.style == WORD_MODEL:
        dim = embedding.config.embed.dim
        vectors = {k: Vectors(v.words, np.zeros((len(v), dim), np.float32)) for k, v in embedding.vocabularies.items()}
        return embedding.steps | steps_of(PreparedWords(config, folder, saved, sources, texts.files, vectors))
    sources = dataclasses.replace(sources, train=sources.mono)
    return embedding.steps | steps_of(Prepared(config, folder, saved, sources, parent=parent))


def _inputs(config: ConfigDict, saved: SavedConfig) -> tuple[mapping_texts.Texts, Sources, SavedModel | None]:
    texts = mapping_texts.gather(config)
    if config.model.style == WORD_MODEL and len(texts.files) > 2:
        raise InputError(f"the paper's model is for two languages, not {', '.join(texts.files)}; set data.directions")
    sources = _sources(texts)
    saved.require_unchanged("the monolingual text", sources.fingerprint)
    return texts, sources, load_parent(config, config.train.init_from) if config.train.init_from else None


def _sources(texts: mapping_texts.Texts) -> Sources:
    """Each direction needs its reverse, to write its sources."""
    directions = list(dict.fromkeys([*texts.directions, *(d.reverse for d in texts.directions)]))
    tests = gather_tests(texts.folder, directions if texts.synthetic else texts.directions)
    mono, held_out = mono_parts(texts.files, directions, holds_out=True)
    return dataclasses.replace(tests, mono=mono, round_trip=held_out)
