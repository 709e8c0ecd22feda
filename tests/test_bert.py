import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.tiny_bert import SENTENCES, write_tiny_bert

from xljax import InputError
from xljax.data.batch import BertReader, Collator, Example
from xljax.data.tokenizer import Tokenizer
from xljax.models.fusion import overlap_weights
from xljax.pretrained.bert_files import load_bert, load_wordpiece, locate
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.pretrained.state_cache import StateCache

RECORDED = np.load(Path(__file__).parent / "reference" / "bert.npz")


def assert_equals_hugging_face(name, label):
    frozen = FrozenBert(name, precision="float32")
    model, params = load_bert(locate(name))
    ids = [pieces.ids for pieces in frozen.pieces(SENTENCES)]
    padded = np.array([np.pad(row, (0, max(map(len, ids)) - len(row))) for row in ids])
    direct = model.apply({"params": params}, padded)
    for index, packed in enumerate(frozen.states(ids)):
        expected = RECORDED[f"{label}_states_{index}"]
        np.testing.assert_array_equal(ids[index], RECORDED[f"{label}_ids_{index}"])
        np.testing.assert_allclose(direct[index, : len(expected)], expected, atol=1e-4, rtol=0)
        np.testing.assert_allclose(packed, expected, atol=1e-4, rtol=1e-3)  # stored as float16


@pytest.mark.parametrize("old_names", [False, True])
def test_bert_equals_hugging_faces(tmp_path, old_names):
    assert_equals_hugging_face(str(write_tiny_bert(tmp_path, old_names=old_names)), "tiny")


@pytest.mark.slow
def test_mbert_equals_hugging_faces():
    assert_equals_hugging_face("google-bert/bert-base-multilingual-cased", "mbert")


def test_a_line_past_berts_limit_is_read_in_windows(tiny_bert):
    bert = FrozenBert(str(tiny_bert), precision="float32")
    long, tail = bert.pieces(["a " * 46 + "b c", "b c"])
    states = bert.states([long.ids, tail.ids])
    assert long.sizes.sum() == 48
    np.testing.assert_allclose(states[0][48:], states[1], atol=2e-3)


def test_source_tokens_draw_on_the_bert_pieces_that_cover_them(tiny_bert):
    bert, tokenizer = FrozenBert(str(tiny_bert)), Tokenizer.train(["ab cd test"] * 20, 400, ["vi"])
    lines = ["ab 😀 test", "cd"]
    row = [Example(ids, ids, pieces) for ids, pieces in zip(tokenizer.encode(lines), bert.pieces(lines), strict=True)]
    batch = Collator(tokenizer.sizes, BertReader(bert.model.width, bert.states))([row], (16, 16, 16))
    weights = np.asarray(overlap_weights(batch.bert))[0]
    found = [
        (tokenizer.pieces[token], np.flatnonzero(w).tolist())
        for token, w in zip(batch.source.tokens[0], weights, strict=True)
        if w.any()
    ]
    # [CLS] a ##b [UNK] test [SEP] [CLS] c ##d [SEP]
    emoji = [(f"<0x{byte:02X}>", [3]) for byte in "😀".encode()]
    assert found == [("▁ab", [1, 2]), *emoji, ("▁test", [4]), ("▁cd", [7, 8])]


class CountingBert(FrozenBert):
    computed = 0

    def states(self, sentences):
        self.computed += len(sentences)
        return super().states(sentences)


def test_states_are_computed_once_across_runs(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("XLJAX_CACHE", str(tmp_path))
    bert = CountingBert(str(tiny_bert))
    ids = [pieces.ids for pieces in bert.pieces(SENTENCES)]
    StateCache(bert, 1e6).fill(ids[:2] * 2)
    later = StateCache(bert, 1e6)
    later.fill(ids[::-1])
    states = later.states(ids)
    assert bert.computed == 3
    np.testing.assert_allclose(np.concatenate(states), np.concatenate(bert.states(ids)), atol=0.05)


def test_the_cache_stays_within_its_limit(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("XLJAX_CACHE", str(tmp_path))
    bert = FrozenBert(str(tiny_bert))
    for letter, length in zip("abcd", (30, 30, 30, 200), strict=True):
        cache, ids = StateCache(bert, 2500), [bert.pieces([f"{letter} " * length])[0].ids]
        cache.fill(ids)
        assert 0 < sum(map(os.path.getsize, tmp_path.rglob("*.states"))) <= 2500
        assert len(cache.states(ids)[0]) == len(ids[0])


def test_a_folder_that_is_no_bert_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"config\.json"):
        FrozenBert(str(tmp_path))


@given(st.lists(st.text("abcя", min_size=1), min_size=1, max_size=5, unique=True), st.sampled_from(["\n", "\r\n"]))
def test_a_word_of_vocab_txt_is_numbered_by_its_line(tmp_path_factory, words, end):
    folder = tmp_path_factory.mktemp("wordpiece")
    (folder / "vocab.txt").write_bytes(end.join([*words, "[UNK]"]).encode("utf-8-sig"))
    assert load_wordpiece(folder).encode(" ".join(words), add_special_tokens=False).ids == list(range(len(words)))
