import dataclasses
import functools
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from helpers import table_entries
from hypothesis import given
from hypothesis import strategies as st
from reference.phrases import derivations

from xljax.data.words import AsWritten
from xljax.phrase.decoder import Decoder
from xljax.phrase.kneser_ney import estimate
from xljax.phrase.options import Weights
from xljax.phrase.sentences import SYMBOLS, UNKNOWN, Sentences
from xljax.phrase.system import System
from xljax.phrase.table import FEATURES, PhraseTable
from xljax.phrase.vocabulary import Vocabulary
from xljax.training.phrase_weights import tune


def random_decoder(rng, **settings):
    """Words 3 to 6 have translations, 7 only inside phrases, and 8 none."""
    phrases = {tuple(rng.integers(3, 8, length)) for length in (2, 3) for _ in range(10)} | {(w,) for w in range(3, 7)}
    rows = sorted(
        {(s, tuple(rng.integers(3, 9, rng.integers(1, 4)))) for s in phrases for _ in range(rng.integers(1, 3))},
        key=lambda row: (len(row[0]), row),
    )
    sources, targets = (Sentences.of(side).padded(3) for side in zip(*rows, strict=True))
    table = PhraseTable.of(sources, targets, -rng.exponential(size=(len(rows), len(FEATURES))))
    model = estimate(Sentences.of([2 + np.minimum(rng.geometric(0.3, 6), 6) for _ in range(60)]), 9, 4)
    weights = Weights(*np.array(Weights()) + rng.uniform(-0.29, 0.3, len(Weights())))
    return Decoder(table, model, weights, **settings)


def translate(decoder, lines):
    text = Sentences.of(lines)
    return decoder.translate(text, np.full(len(text.tokens), UNKNOWN, np.int32))


def unpruned(seed, words, limit):
    """A decoder that prunes nothing, and every derivation, worst first."""
    decoder, table = random_decoder(np.random.default_rng(seed), beam=2000, distortion_limit=limit), defaultdict(list)
    for (source, target), features in table_entries(decoder.table).items():
        table[source].append((target, features))
    fluency = functools.cache(lambda output: decoder.model.scores(Sentences.of([output]).framed()).sum())
    return decoder, sorted(derivations(words, table, decoder.weights, limit, fluency))


@given(st.integers(0, 10**6), st.lists(st.integers(3, 8), min_size=1, max_size=5), st.integers(0, 6))
def test_an_unpruned_search_equals_exhaustive_search(seed, words, limit):
    decoder, every = unpruned(seed, words, limit)
    best, found = max(score for score, _ in every), translate(decoder, [words])
    assert found.scores[0] == pytest.approx(best, abs=1e-3)
    assert next(iter(found.text)) in [output for score, output in every if score > best - 1e-3]


@given(st.integers(0, 10**6), st.lists(st.integers(3, 7), min_size=1, max_size=3), st.integers(0, 3))
def test_an_n_best_list_has_the_best_distinct_outputs(seed, words, limit):
    decoder, every = unpruned(seed, words, limit)
    by_output = {tuple(output): score for score, output in every}
    wanted = [*sorted(by_output.values(), reverse=True), *[-np.inf] * 4][:4]
    ranks = decoder.n_best(Sentences.of([words]), np.full(len(words), UNKNOWN, np.int32), 4)
    assert [rank.scores[0] for rank in ranks] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("limit", [0, 3, 24])
def test_a_narrow_search_finishes_and_is_alike_alone_or_in_a_batch(limit):
    rng = np.random.default_rng(limit)
    decoder = random_decoder(rng, beam=2, distortion_limit=limit, table_limit=1)
    decoder = dataclasses.replace(decoder, weights=decoder.weights._replace(distortion=0.0))
    lines = [rng.integers(3, 9, length).tolist() for length in (0, *rng.integers(0, 90, 60), 0)]
    found = translate(decoder, lines)
    assert list(found.text) == [next(iter(translate(decoder, [line]).text)) for line in lines]
    for line, copied in zip(lines, np.split(found.copied, found.text.offsets[1:-1]), strict=True):
        assert sorted(at for at in copied if at >= 0 and line[at] == 8) == [at for at, w in enumerate(line) if w == 8]


def test_the_table_limit_keeps_the_best_by_estimate():
    rng = np.random.default_rng(0)
    model, features = estimate(Sentences.of([[3]]), 50, 1), -rng.exponential(size=(46, len(FEATURES)))
    table = PhraseTable.of(np.full((46, 1), 3), np.arange(4, 50)[:, None], features)
    (candidates,) = Decoder(table, model).prepare(Sentences.of([[3]]), np.zeros(1, np.int32))
    options = candidates.ranked(Weights(), 7)[0]
    assert options["row"].tolist() == np.argsort(-features[:, :4].sum(axis=1))[:7].tolist()


def test_no_sentences():
    assert len(translate(random_decoder(np.random.default_rng(0)), []).text) == 0


def test_tuning_finds_weights_that_translate_as_some_hidden_ones_do():
    rng = np.random.default_rng(0)
    decoder, vocabulary = random_decoder(rng, beam=5), Vocabulary([*SYMBOLS, *"abcdef"], AsWritten())
    system = System(vocabulary, SimpleNamespace(vocabulary=vocabulary), decoder).having(weights=Weights())
    text = Sentences.of(rng.integers(3, 8, (150, 8)).tolist())
    references = system.having(weights=Weights(word_penalty=-0.3, phrase=0.4)).translate_words(text)

    def bleu(weights):
        sides = system.having(weights=weights).translate_words(text), references
        hypotheses, targets = ([" ".join(map(str, line)) for line in side] for side in sides)
        return sacrebleu.corpus_bleu(hypotheses, [targets]).score

    weights, reported = tune(system, text, references, 8, rng, "")
    assert reported == pytest.approx(bleu(weights), abs=0.01) and reported > bleu(Weights()) + 10
