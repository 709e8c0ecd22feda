"""Tunes a phrase-based system's weights for BLEU, by an evolution strategy that decodes with each guess."""

import dataclasses
from collections.abc import Iterable

import jax
import numpy as np

from xljax.evaluation.bleu import bleu_from_statistics, bleu_statistics
from xljax.phrase.decoder import Translations
from xljax.phrase.options import Weights
from xljax.phrase.sentences import Sentences
from xljax.phrase.system import System
from xljax.runtime import hosts
from xljax.runtime.progress import progress
from xljax.runtime.workers import in_threads

# How far each weight is first moved. The language model's stays, since scaling them all changes nothing.
_STEPS = Weights(0.07, 0.07, 0.07, 0.07, 0.3, 0.25, 0.0, 0.1, 0.3, 0.2)
_LEAST = Weights(*[-np.inf] * len(_STEPS))._replace(distortion=0.0)
_GUESSES = 12
GENERATION_SECONDS = 2e-4  # what a core takes for each token, with a narrow beam and short jumps
_LAST_STEP = 0.35  # of the first
_LONGEST = 128  # words of a sentence that BLEU sees


_statistics, _bleu = jax.jit(bleu_statistics), jax.jit(jax.vmap(bleu_from_statistics))


def tune(
    system: System, text: Sentences, references: Sentences, generations: int, rng: np.random.Generator, title: str
) -> tuple[Weights, float]:
    """Better weights, or else the system's own, and their BLEU on word numbers. The hosts divide the sentences."""
    length, text = min(_LONGEST, 32 * (int(references.lengths.max()) // 24 + 1)), hosts.share(text)

    def rows(sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
        return sentences.padded(length), np.minimum(sentences.lengths, length)

    batches, wanted = system.decoder.prepare(text, system.copies[text.tokens]), rows(hosts.share(references))

    def statistics(guess: np.ndarray) -> np.ndarray:
        decoder = dataclasses.replace(system.decoder, weights=Weights(*guess.tolist()))
        return np.asarray(_statistics(*rows(Translations.joined(map(decoder.search, batches)).text), *wanted))

    def tried(guesses: Iterable[np.ndarray]) -> np.ndarray:
        return np.asarray(_bleu(np.sum(hosts.from_all([*in_threads(statistics, guesses)]), axis=0)), float)

    start = centre = np.array(system.decoder.weights)
    shares = np.maximum(np.log((_GUESSES + 1) / 2 / np.arange(1, _GUESSES + 1)), 0)
    with progress(title, generations) as report:
        for generation, scale in enumerate(np.geomspace(1, _LAST_STEP, generations), 1):
            moves = scale * np.array(_STEPS) * rng.normal(size=(_GUESSES // 2, len(centre)))
            guesses = np.maximum(centre + np.concatenate([moves, -moves]), _LEAST)
            merits = tried(guesses)
            # The mean of the better half is steadier than the best, which is mostly luck.
            centre = (shares @ guesses[np.argsort(-merits, kind="stable")] / shares.sum()).round(4)
            report(generation, f"{merits.mean():.2f}")
    before, after = tried([start, centre]).tolist()
    return Weights(*(centre if after > before else start).tolist()), max(before, after)
