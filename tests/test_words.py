import gzip
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xljax.data import word_corpus
from xljax.data.text import read_blocks
from xljax.data.word_corpus import LINE_END, WordCorpus
from xljax.data.words import WordTokenizer
from xljax.errors import InputError


def lines_in(corpus):
    ends = np.flatnonzero(corpus.tokens == LINE_END)
    return [[corpus.words[token] for token in line[:-1]] for line in np.split(corpus.tokens, ends + 1)[:-1]]


@pytest.mark.parametrize(
    ("language", "line", "words"),
    [
        ("en", "It’s 3.5% (or 1,000), Mr President!", "it 's 3.5 % ( or 1,000 ) , mr president !"),
        ("fr", "L'Europe d’aujourd\u00a0: œuvre", "l' europe d' aujourd : œuvre"),
        ("ja", "今日はＡＢＣでｶﾒﾗを買う。", "今日 は abc で カメラ を 買う 。"),
        ("hi", "हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("tr", "ISPARTA İzmir", "ısparta izmir"),
        ("", unicodedata.normalize("NFD", "Tiếng Việt"), "tiếng việt"),
    ],
)
def test_words(language, line, words):
    assert WordTokenizer(language)(line) == words.split()


def test_japanese_is_known_by_its_script_and_chinese_is_never_one_word_a_sentence():
    assert WordTokenizer.learn("これはペンです。\n" * 5).language == "ja"
    rng = np.random.default_rng(0)
    units = ["我们", "学习", "中文", "今天", "天气", "很好", "他", "喜欢"]
    text = "\n".join("".join(rng.choice(units, 12)) for _ in range(300))
    words = WordTokenizer.learn(text, "zh-CN")("今天我们学习中文他喜欢天气很好")
    assert len(words) > 2 and "".join(words) == "今天我们学习中文他喜欢天气很好"


@pytest.mark.parametrize(
    ("language", "units"),
    [("th", "ฉัน ชอบ กิน ข้าว"), ("km", "ខ្ញុំ ចូល ចិត្ត បាយ"), ("lo", "ຂ້ອຍ ມັກ ກິນ ເຂົ້າ"), ("my", "ကျွန် တော် ထမင်း စား")],
)
def test_a_sentence_without_spaces_is_never_one_word(language, units):
    rng = np.random.default_rng(0)
    unseen, *lines = ("".join(rng.choice(units.split(), 12)) for _ in range(100))
    words = WordTokenizer.learn("\n".join(lines), language)(unseen)
    assert len(words) > 2 and "".join(words) == unseen


@given(st.lists(st.text("ab É'.1 \t\r\u2028\u00a0\u200b猫", max_size=20), min_size=1, max_size=8))
def test_a_corpus_holds_what_the_tokenizer_gives_line_by_line(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("words")
    (folder / "text").write_bytes("".join(f"{line}\n" for line in lines).encode())
    corpus = WordCorpus.cached(folder / "cache", [folder / "text"], "ja" if "猫" in "".join(lines) else "en")
    expected = [corpus.tokenizer(line) for line in lines]
    assert lines_in(corpus) == expected
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == Counter(word for line in expected for word in line)
    assert (np.diff(corpus.counts) <= 0).all()


def test_processes_and_files_as_users_save_them_change_nothing(tmp_path, monkeypatch):
    lines = [f"Café n°{number % 37} isn't {'very ' * (number % 5)}far." for number in range(400)]
    (tmp_path / "clean").write_text("\n".join(lines) + "\n")
    (tmp_path / "odd.gz").write_bytes(
        gzip.compress(unicodedata.normalize("NFD", "\r\n".join(lines)).encode("utf-8-sig"))
    )
    clean = WordCorpus.cached(tmp_path / "a", [tmp_path / "clean"], "en")
    monkeypatch.setattr(word_corpus, "_BLOCK_BYTES", 1024)
    odd = WordCorpus.cached(tmp_path / "b", [tmp_path / "odd.gz"], "en")
    assert odd.words == clean.words and np.array_equal(odd.tokens, clean.tokens)


@given(st.text("ab é\n", min_size=1), st.integers(1, 20))
def test_blocks_join_into_the_text_and_end_between_words(tmp_path_factory, text, size):
    path = tmp_path_factory.mktemp("blocks") / "text"
    path.write_bytes(text.encode())
    blocks = list(read_blocks(path, size))
    assert "".join(blocks) == text.removesuffix("\n") + "\n" and all(block[-1] in " \n" for block in blocks)


def test_text_that_is_not_utf_8_is_refused_with_its_line(tmp_path):
    (tmp_path / "text").write_bytes(b"fine\n" * 50 + "日本語\n".encode("shift_jis"))
    with pytest.raises(InputError, match="text, line 51: not UTF-8"):
        list(read_blocks(tmp_path / "text", 64))
