"""The stages of an unsupervised neural run: a first run for word vectors or a first translator, training, and tests."""

import dataclasses
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping import texts as mapping_texts
from xljax.experiments.nmt import sizing
from xljax.experiments.nmt.mono_text import mono_parts
from xljax.experiments.nmt.preparation import Prepared
from xljax.experiments.nmt.stages import train_and_test
from xljax.experiments.nmt.warm_start import load_parent
from xljax.experiments.run import run as run_config
from xljax.experiments.sources import Sources, gather_tests
from xljax.experiments.unmt.pseudo_parallel import pseudo_parallel
from xljax.experiments.unmt.settings import start_config
from xljax.experiments.unmt.word_model import PreparedWords
from xljax.runtime.progress import log
from xljax.serving.phrases import PhraseEngine
from xljax.serving.saved_model import WORD_MODEL


def run(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> dict[str, Any]:
    prepared, results = prepare(config, folder, saved, started)
    results |= train_and_test(prepared, started)
    if "baseline" in results:
        log.info("%s is the phrase-based translator. After short training it may be the better one", folder / "start")
    return results


def prepare(config: ConfigDict, folder: Path, saved: SavedConfig, started: float) -> tuple[Prepared, dict[str, Any]]:
    """All that comes before the first step, and the first run's results."""
    texts = mapping_texts.gather(config)
    on_words = config.model.style == WORD_MODEL
    if on_words and len(texts.files) > 2:
        raise InputError(f"the paper's model is for two languages, not {', '.join(texts.files)}; set data.directions")
    sources = _sources(texts)
    saved.require_unchanged("the monolingual text", sources.fingerprint)
    parent = load_parent(config, Path(config.train.init_from)) if config.train.init_from else None

    start = run_config(start_config(saved.as_given), folder / "start", started)
    config.phrase.pseudo_sentences = config.phrase.pseudo_sentences or sizing.pseudo_sentences(config, sources.mono)
    saved.save()
    if (folder / "start" / "vectors").exists():
        (folder / "start" / "vectors").rename(folder / "vectors")
    results: dict[str, Any] = {key: start[key] for key in ("bli", "alignment", "supervision") if key in start}
    if on_words:
        return PreparedWords(config, folder, saved, sources, texts.files), results
    engine = PhraseEngine.load(folder / "start")
    train = [pseudo_parallel(config, folder / "pseudo", engine, part) for part in sources.mono]
    baseline = {split: start[split] for split in ("test", "dev") if split in start}
    sources = dataclasses.replace(sources, train=train)
    return Prepared(config, folder, saved, sources, parent=parent), results | {"baseline": baseline}


def _sources(texts: mapping_texts.Texts) -> Sources:
    """Each direction needs its reverse, to write its sources."""
    directions = list(dict.fromkeys([*texts.directions, *(d.reverse for d in texts.directions)]))
    tests = gather_tests(texts.folder, directions if texts.synthetic else texts.directions)
    mono, held_out = mono_parts(texts.files, directions, holds_out=True)
    return dataclasses.replace(tests, mono=mono, round_trip=held_out)
