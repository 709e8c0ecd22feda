"""Values for the keys that a config leaves unset, from the corpus, the budget and the kind of machine.

Only the step count of a `train.minutes` run rests on a timing, so noise never picks the model.
"""

import math
from collections.abc import Sequence
from itertools import compress, islice
from typing import NamedTuple

from ml_collections import ConfigDict

from xljax.errors import InputError
from xljax.experiments.sources import Part
from xljax.runtime.hardware import device_count, fastest_precision, nominal_flops, on_cpu


class Size(NamedTuple):
    width: int
    ffn: int
    heads: int
    encoder_layers: int
    decoder_layers: int

    def weights(self, outputs: int) -> int:
        """Those that every token is multiplied by."""
        layer = 4 * self.width**2 + 2 * self.width * self.ffn
        return self.encoder_layers * layer + self.decoder_layers * (layer + 4 * self.width**2) + outputs * self.width


class Workload(NamedTuple):
    """Target tokens in an epoch and in the dev and test sets, and the width of the output layer."""

    train: int
    dev: int
    test: int
    outputs: int
    reported: int = 0  # tokens of a dev set that chooses nothing, not even when to evaluate
    mono_share: float = 0  # of the steps


# Each size, after the target tokens that a corpus needs to make use of it.
_SIZES = (
    (0, Size(128, 384, 4, 2, 2)),
    (150_000, Size(192, 512, 4, 3, 2)),
    (350_000, Size(256, 768, 4, 4, 3)),
    (3_000_000, Size(384, 1024, 6, 6, 3)),
    (20_000_000, Size(512, 2048, 8, 6, 6)),
)
_LEAST_TOKENS_A_WEIGHT = 0.9
_LEAST_STEPS = 400
_MOST_EPOCHS = 60
_FLOPS_A_CHARACTER = 1e7  # of either side, to train a small model on

# What evaluating a token costs, in units of training on one.
_DEV_TOKEN_COST, _TEST_TOKEN_COST = 1.5, 5.0
_EVALUATION_COMPILE_SECONDS = 30  # for the dev loss, both searches and a picture of attention
_SAFETY = 0.96

_BACK_TRANSLATION_COST = 2.0  # of a token, in units of training on one
# The most that such a run is sized for, unless it is told. These are nominal minutes: its small models take longer.
_UNSUPERVISED_MINUTES, _UNSUPERVISED_EPOCHS = 20, 10
_MONO_WORTH = 0.25  # of a parallel token, in making use of a larger model or vocabulary
_PSEUDO_FLOPS_A_CHARACTER = 6e6  # the budget for each character of pseudo-parallel text
_STEPS_A_SHAPE = 500  # of back-translation, to repay its compilation


def vocabulary(config: ConfigDict, characters: int) -> int:
    """Pieces for a corpus of that size, or for as much of it as the budget can read."""
    readable = min(characters, _worth(config) * _flops(config) / _FLOPS_A_CHARACTER)
    return min(max(500, int(round(3.5 * readable**0.5, -2))), 32_000)


def pseudo_sentences(config: ConfigDict, mono: Sequence[Part]) -> int:
    """How many of each language to translate by phrases: about as many as will be read before back-translation."""
    samples = [list(islice(compress(part.target, part.chosen), 2000)) for part in mono]
    characters = sum(sum(map(len, lines)) / len(lines) for lines in samples)
    readable = _flops(config) / _PSEUDO_FLOPS_A_CHARACTER / characters
    if config.train.steps:
        readable = min(readable, config.train.steps * (config.train.batch_tokens or _largest_batch()) * 4 / characters)
    return int(min(max(len(part.lines) for part in mono), max(1000, readable)))


def derive(config: ConfigDict, work: Workload) -> None:
    """Sets every unset key but `train.eval_every` and, under a time budget, `train.steps`."""
    train, model = config.train, config.model
    flops = _flops(config) / (1 + work.mono_share * (_BACK_TRANSLATION_COST - 1))
    recurrent = model.style.endswith("lstm")

    def affordable_tokens(size: Size) -> float:
        return flops / (6 * size.weights(work.outputs))

    size, worth = _SIZES[0][1], _worth(config)
    for least_corpus, larger in _SIZES:
        least_tokens = _LEAST_TOKENS_A_WEIGHT * larger.weights(work.outputs)
        if worth * work.train >= least_corpus and worth * affordable_tokens(larger) >= least_tokens:
            size = larger
    if model.width is not None:
        size = size._replace(ffn=3 * model.width, heads=math.gcd(model.width // 2, 8 if model.width >= 512 else 4))
    if recurrent:
        size = size._replace(encoder_layers=2, decoder_layers=2)
    _fill(model, **size._asdict())
    _fill(config.context, layers=model.encoder_layers if recurrent else 1)
    if recurrent and model.width % 2:
        raise InputError(f"model.width ({model.width}) must be even, since the encoder has two directions")
    if not recurrent and model.width % (2 * model.heads):
        raise InputError(f"model.width ({model.width}) must be a multiple of twice model.heads ({model.heads})")

    _fill(train, batch_tokens=min(_largest_batch(), max(512, 2 ** round(math.log2(2.5 * work.train**0.5)))))
    muon_rate = 0.02 if recurrent else 0.01
    _fill(train, precision=fastest_precision(), learning_rate=muon_rate if train.optimizer == "muon" else 1e-3)
    tokens = affordable_tokens(Size(*(model[key] for key in Size._fields)))
    if train.minutes is None and train.schedule == "halving":
        _fill(train, steps=most_steps(config, work))
    elif train.minutes is None:
        # Small corpora repay many passes, but the very smallest are exhausted sooner.
        epochs = min(15 + work.train / 30_000, max(5, 30 * (1e6 / work.train) ** 0.5), 30)
        epochs = min(epochs, _UNSUPERVISED_EPOCHS) if config.data.use == "mono" else epochs
        # Back-translation comes on top of the passes over real pairs.
        wanted = epochs * work.train / (1 - work.mono_share if config.data.use == "both" else 1)
        _fill(train, steps=max(_LEAST_STEPS, round(min(wanted, tokens) / train.batch_tokens)))

    # The more often the text is seen, the more noise it takes to keep the model from learning it by heart.
    steps = min(tokens / train.batch_tokens, most_steps(config, work))
    epochs = steps * train.batch_tokens / work.train
    _fill(config.mono, shapes=int(min(4, 1 + steps * work.mono_share / _STEPS_A_SHAPE)))
    _fill(model, dropout=0.0 if epochs < 6 else 0.1 if epochs < 20 else 0.2, word_dropout=0.0 if epochs < 6 else 0.05)
    _fill(config.data, segmentations=1 if epochs < 6 else min(8, round(epochs / 2)))


def most_steps(config: ConfigDict, work: Workload) -> int:
    """Where training stops even if time is left."""
    return config.train.steps or max(_LEAST_STEPS, _MOST_EPOCHS * work.train // config.train.batch_tokens)


def evaluations(config: ConfigDict, work: Workload, steps: int) -> int:
    """How often to evaluate, within about 3% of the training time."""
    affordable = int(0.03 * steps * config.train.batch_tokens / (_DEV_TOKEN_COST * work.dev))
    # A falling rate brings its gain late, so there patience must span much of the run.
    wanted = 8 if config.train.schedule == "linear" else max(8, steps // 2000)
    return max(1, min(affordable, wanted, steps // 100))


def steps_within(config: ConfigDict, work: Workload, seconds: float, step_seconds: float) -> int:
    """The steps that fit in `seconds`, with every evaluation and the final test."""
    steps, train = int(_SAFETY * seconds / step_seconds), config.train
    count = steps // train.eval_every + 1 if train.eval_every else evaluations(config, work, steps)
    tokens = count * _DEV_TOKEN_COST * (work.dev + work.reported) + _TEST_TOKEN_COST * work.test * max(
        1, config.decode.beam / 5
    )
    compiling = _EVALUATION_COMPILE_SECONDS / step_seconds
    return int(max(steps - tokens / train.batch_tokens - compiling, steps / 4))


def _largest_batch() -> int:
    return 2048 if on_cpu() else 8192 * device_count()


def _worth(config: ConfigDict) -> float:
    return _MONO_WORTH if config.data.use == "mono" else 1


def _flops(config: ConfigDict) -> float:
    unbounded = config.train.steps is None and config.data.use == "mono"
    return nominal_flops() * 60 * (config.train.minutes or (_UNSUPERVISED_MINUTES if unbounded else math.inf))


def _fill(section: ConfigDict, **values: object) -> None:
    section.update({key: value for key, value in values.items() if section[key] is None})
