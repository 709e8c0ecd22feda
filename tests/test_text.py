import gzip
import unicodedata

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from xljax import InputError
from xljax.data.languages import parse_direction
from xljax.data.spacing import Respacer
from xljax.data.splitting import split_line
from xljax.data.symbols import EOS, UNK
from xljax.data.text import MAX_LINE_BYTES, arriving_lines, clean, read_lines
from xljax.data.tokenizer import Tokenizer

LINES = ["Tiếng Việt rất hay", "がっこう へ", "last line"]
TEXT = "\n".join(LINES) + "\n"
TOKENIZER = Tokenizer.train(LINES * 5, 400, ["vi"])


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        TEXT.rstrip(),
        unicodedata.normalize("NFD", TEXT),
        TEXT.replace(" ", "\u200b\xa0"),
        *(TEXT.replace(" ", inside) for inside in "\r\u2028\x85\f\t"),
    ],
)
def test_files_as_users_save_them_read_as_the_clean_one(tmp_path, saved):
    (tmp_path / "plain").write_bytes(saved.encode())
    (tmp_path / "packed.gz").write_bytes(gzip.compress(saved.encode()))
    with (tmp_path / "plain").open("rb") as file:
        streamed = [line for group in arriving_lines(file.fileno(), "plain") for line in group]
    for lines in (read_lines(tmp_path / "plain"), read_lines(tmp_path / "packed.gz"), streamed):
        assert list(map(clean, lines)) == LINES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", "ok\n日本語\n".encode("shift_jis"), "line 2: not UTF-8.*iconv"),
        ("a", "ok\n".encode("utf-16"), "line 1: not UTF-8"),
        ("a", "ok\n".encode("utf-16-le"), "line 1: not UTF-8"),
        ("a", b"x" * (MAX_LINE_BYTES + 1), "line 1: over"),
        ("a.gz", gzip.compress(TEXT.encode())[:-9], "gzip"),
    ],
    ids=["shift-jis", "utf-16", "utf-16-no-bom", "endless", "cut-gzip"],
)
def test_unreadable_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        list(read_lines(tmp_path / name))


@given(st.lists(st.text("a é猫\t\u2028\x85\f", min_size=1), max_size=5), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_lines_are_read_back_as_they_were_written(tmp_path_factory, lines, end, ended):
    path = tmp_path_factory.getbasetemp() / "lines"
    path.write_bytes((end.join(lines) + end * (ended and bool(lines))).encode())
    assert list(read_lines(path)) == lines


@given(st.text())
def test_cleaning_gives_one_line_and_is_idempotent(text):
    assert clean(clean(text)) == clean(text)
    assert len(clean(text).splitlines()) <= 1


@given(st.text(st.characters() | st.sampled_from(" e\u0301\xa0\u3000")))
def test_an_invisible_character_changes_nothing_in_a_clean_line(text):
    assert clean(text) == clean(text + "\u200b")


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁\ufffd")))
@example("<2vi> @concat@ </s> <unk> <0x41> ||| <script>")
@example("<2vi>")
def test_any_text_survives_tokenising_and_stays_plain_text(text):
    for ids in TOKENIZER.encode([clean(text)]) + TOKENIZER.sample([clean(text)], np.random.default_rng(0)):
        assert ids[-1] == EOS and (ids[:-1] > UNK).all() and TOKENIZER.tag("vi") not in ids
        assert TOKENIZER.decode(ids) == clean(text)
        assert TOKENIZER.sizes[ids].sum() == len(clean(text).replace(" ", "").encode())


def test_more_characters_than_pieces():
    lines = ["".join(map(chr, range(start, start + 20))) for start in range(0x4E00, 0x5E00, 20)]
    tokenizer = Tokenizer.train(lines, 500, ["zh"])
    assert len(tokenizer) <= 500
    assert [tokenizer.decode(ids) for ids in tokenizer.encode(lines)] == lines


def test_sampled_segmentations_vary_and_follow_their_seed():
    def sample(seed):
        return [ids.tolist() for ids in TOKENIZER.sample(LINES * 20, np.random.default_rng(seed))]

    assert sample(1) == sample(1) != sample(2)
    assert list(map(TOKENIZER.decode, sample(1))) == LINES * 20


@given(st.text("ab .,。あ\u0301", max_size=120).map(clean), st.integers(1, 30))
def test_splitting_loses_nothing_and_every_part_fits(line, limit):
    parts = list(split_line(line, lambda text: len(text) <= limit))
    assert all(0 < len(part) <= limit for part in parts)
    assert "".join(parts).replace(" ", "") == line.replace(" ", "")


def test_splitting_prefers_sentence_ends():
    assert list(split_line("It is 3.5 m. long. Yes! 「はい。」次。", lambda t: len(t) < 20)) == [
        "It is 3.5 m. long.",
        "Yes!",
        "「はい。」",
        "次。",
    ]


@pytest.mark.parametrize(
    ("raw", "tokenised"),
    [
        ('He said, "no (never) more".', 'He said , " no ( never ) more " .'),
        ("大学へようこそ、2020年に。", "大学 へ ようこそ 、 2020 年 に 。"),
    ],
)
def test_an_extra_corpus_is_spaced_as_the_main_one(raw, tokenised):
    assert Respacer.learn([raw] * 5, [tokenised] * 5)(tokenised) == raw
    assert Respacer.learn([raw] * 5, [raw] * 5)(raw) == raw


def test_respacing_generalises_to_neighbours_that_the_main_corpus_lacks():
    assert Respacer.learn(["a (b) c."] * 5, ["a ( b ) ."] * 5)("a ( b ) .") == "a (b)."


@pytest.mark.parametrize(
    ("text", "expected"), [("JA-vi", "ja-vi"), ("ja_JP-zh-CN", "ja-zh"), ("pt-BR-pt_PT", "pt_br-pt_pt")]
)
def test_directions_however_they_are_spelt(text, expected):
    assert str(parse_direction(text, ["ja", "vi", "zh", "pt_br", "pt_pt"], "here")) == expected
