"""The paper's model and step, and the round trip, against plain versions."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import sacrebleu
from reference import recurrent

from xljax.data.monolingual import Stream, Unpaired
from xljax.data.store import TokenStore
from xljax.data.symbols import EOS, FIRST_TAG, FIRST_WORD, PAD, RARE_WORD
from xljax.decoding.beam import DecoderState
from xljax.models import SharedEncoder
from xljax.runtime.mesh import make_mesh
from xljax.training import optimizers
from xljax.training.back_translation import BackTranslationTask, Course, Leg
from xljax.training.round_trip import RoundTrip, copies, judged
from xljax.training.translation import TranslationTask

WORDS = 14
SENTENCES = [[7, 9, RARE_WORD, 13], [8, 12], [10]]
TEXT = Unpaired(np.array([[*s, EOS, *[PAD] * (4 - len(s))] for s in SENTENCES], np.int32), np.zeros(3, np.int32))
MODELS = [SharedEncoder(WORDS, target, dim=6, width=8, dropout=0) for target in (0, 1)]


def course(language):
    def leg(target):
        allowed = np.arange(WORDS)[None] >= FIRST_WORD
        return Leg(MODELS[target], np.array([FIRST_TAG + 1 - target]), allowed, np.ones(1, np.float32))

    return Course(leg(1 - language), leg(language), np.array([FIRST_TAG + language]), 2.0)


def task_with(rate, courses, objectives):
    optimizer = optimizers.except_for("vectors", optax.sgd(rate, momentum=0.9))
    return BackTranslationTask(TranslationTask(MODELS[0], optimizer, "constant", 0, 0), courses, objectives)


@pytest.fixture(scope="module")
def params():
    task, rng = task_with(0, [course(0), course(1)], ["denoise"]), np.random.default_rng(1)
    shapes = jax.eval_shape(task.init, jax.random.key(0), [[TEXT], [TEXT]]).params
    return jax.tree.map(lambda leaf: (0.5 * rng.normal(size=leaf.shape)).astype(np.float32), shapes)


def plain_greedy(params, language, words):
    written = []
    while len(written) < 2 * len(words):
        logits = recurrent.shared_encoder(params, language, words, 1 - language, [*written, EOS])[0][-1]
        if (best := max([EOS, *range(FIRST_WORD, WORDS)], key=logits.__getitem__)) == EOS:
            break
        written.append(best)
    return written


def plain_loss(params, language, words, decoder, target):
    logits = recurrent.shared_encoder(params, language, words, decoder, [*target, EOS])[0]
    return -sum(np.log(recurrent.softmax(row)[token]) for row, token in zip(logits, [*target, EOS], strict=True))


def test_the_summary_is_the_top_layers_last_outputs(params):
    source = np.column_stack([[FIRST_TAG + 1] * 3, TEXT.tokens])
    found = jax.jit(lambda: MODELS[0].apply({"params": params}, source, method="summarise"))()
    np.testing.assert_allclose(
        found, [recurrent.shared_encoder(params, 1, s, 0, [EOS])[1] for s in SENTENCES], atol=1e-5
    )


def test_a_step_denoises_and_learns_from_the_other_decoders_greedy_translation(params):
    # So low a rate that the second update sees the first one's weights, near enough.
    task = task_with(1e-6, [course(1)], ["denoise", "back_translate"])
    state = task.supervised.starting_from(params)
    # Momentum would move any weights that the optimiser touched.
    state = state._replace(optimizer=jax.tree.map(jnp.ones_like, state.optimizer))
    step = jax.jit(task.step).lower(state, [[TEXT, TEXT]], jax.random.key(0))
    after, sums = step.compile()(state, [[TEXT, TEXT]], jax.random.key(0))

    translations = [plain_greedy(params, 1, words) for words in SENTENCES]
    denoising = sum(plain_loss(params, 1, words, 1, words) for words in SENTENCES)
    translating = sum(
        plain_loss(params, 0, made, 1, words) for made, words in zip(translations, SENTENCES, strict=True)
    )
    assert any(translations) and (after.step, sums["tokens"]) == (1, 20)
    assert sums["loss"] == pytest.approx(denoising + translating, rel=1e-3)
    moved = {
        name for name in params if not jax.tree.all(jax.tree.map(np.array_equal, params[name], after.params[name]))
    }
    assert moved == {"encoder", "symbols", "decoder_1"}
    assert "callback" not in step.as_text()


class Substituter(nn.Module):
    """Writes `table[token]` for each token of the source."""

    name_of_table: str = ""

    def encode(self, source, bert, context):
        return self.get_variable("params", self.name_of_table)[jnp.pad(source.tokens[:, 1:], ((0, 0), (0, 40)))]

    def init_state(self, memories, beam, length):
        return DecoderState(None)

    def step(self, memories, state, previous, position):
        return 10 * jax.nn.one_hot(memories[:, position, None], 30), state


def test_sampled_translations_follow_the_softmax_within_the_language():
    leg = Leg(Substituter("table"), np.array([4]), np.arange(30)[None] >= 20, np.ones(1))
    text = Unpaired(np.array([[10, EOS]] * 4000), np.zeros(4000, int))
    first = jax.jit(lambda: leg.translate({"table": jnp.full(30, 25)}, text, 4, temperature=5, seed=1))().tokens[:, 0]
    # Its logit is 10, against 0 for EOS and the language's 9 other ids.
    assert set(first.tolist()) == {EOS, *range(20, 30)}
    assert np.mean(first == 25) == pytest.approx(np.e**2 / (np.e**2 + 10), abs=0.025)


def test_the_round_trip_is_sacrebleus_but_copying_earns_nothing():
    # One language has the ids from 10, and the other those from 20.
    rng, same = np.random.default_rng(0), np.arange(30)
    lines = [rng.integers(10, 20, n) for n in rng.integers(4, 12, 40)]
    store = TokenStore.of([np.r_[line, EOS].astype(np.int32) for line in lines])
    away, back = (
        Leg(Substituter(name), np.array([4]), np.ones((1, 30), bool), np.ones(1)) for name in ("away", "back")
    )
    odds = np.where(same >= 20, 3.0, -3.0)
    trips = {
        "xx": RoundTrip(
            Course(away, back, np.array([5]), 1.2), 0, Stream(store, np.arange(40)), odds, same, make_mesh()
        )
    }

    lossy = np.where(same >= 20, np.minimum(same, 28) - 10, same)
    merit, metrics = judged(trips, {"away": np.where(same // 10 == 1, same + 10, same), "back": lossy})
    texts = ([" ".join(map(str, line.clip(max=most))) for line in lines] for most in (18, 19))
    assert merit == pytest.approx(sacrebleu.corpus_bleu(next(texts), [next(texts)]).score, abs=1e-3)
    assert 50 < merit < 90 and metrics["round_trip/copied"] == 0

    merit, metrics = judged(trips, {"away": same, "back": same})
    assert merit is None and (metrics["round_trip/copied"], metrics["round_trip/bleu"]) == (1, 0)


def test_neither_a_kindred_translation_nor_babble_is_a_copy():
    # Ids 10 to 12 are common to both languages, 13 and 14 are the source's, and 15 is the other's.
    odds, source = np.array([0] * 10 + [-0.1, 0.1, 0, -4, -4, 4]), [10, 11, 12, 13, EOS]
    outputs = np.array([source, [10, 11, 12, 15, EOS], [14, 14, 14, 13, EOS], [13, 12, 10, EOS, PAD]])
    assert copies(np.array([source] * 4), outputs, jnp.array(odds), jnp.arange(16)).tolist() == [
        True,
        False,
        False,
        True,
    ]
