import gzip
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from xljax.embeddings import Dictionary, Vectors, read_vectors, vector_files, write_vectors
from xljax.embeddings.subword_table import SubwordTable
from xljax.errors import InputError

WORDS = ["the", "a\u00a0b", "thin\u2009", "\u3000", "猫", "42", '"']
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)
ROWS = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, MATRIX, strict=True)]
HEADER = f"{len(WORDS)} 4"


def binary(separator):
    rows = (word.encode() + b" " + row.tobytes() + separator for word, row in zip(WORDS, MATRIX, strict=True))
    return f"{HEADER}\n".encode() + b"".join(rows)


FORMS = {
    "word2vec.vec": "\n".join([HEADER, *ROWS, ""]).encode(),
    "trailing spaces.vec": " \n".join([HEADER, *ROWS, ""]).encode(),
    "windows.txt": "\r\n".join([HEADER, *ROWS]).encode("utf-8-sig"),
    "empty columns and rows.txt": "\t\t\r\n".join([*ROWS, "", ""]).encode(),
    "glove.txt": "\n".join([*ROWS, "", ""]).encode(),
    "glove.txt.gz": gzip.compress("\r\n".join(ROWS).encode("utf-8-sig")),
    "word2vec.bin": binary(b"\n"),
    "gensim.bin": binary(b""),
}


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_reads_alike(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(vector_files, "_BLOCK_BYTES", block)
    (tmp_path / name).write_bytes(FORMS[name])
    vectors = read_vectors(tmp_path / name)
    assert vectors.words == WORDS and np.array_equal(vectors.matrix, MATRIX)
    assert read_vectors(tmp_path / name, 2).words == WORDS[:2]


@given(st.data(), st.sampled_from(["out.vec", "out.vec.gz"]))
def test_what_is_written_reads_back_exactly(tmp_path_factory, data, name):
    letters = st.characters(exclude_characters=" \n\0\ufeff", exclude_categories=["Cs"])
    words = data.draw(st.lists(st.text(letters, min_size=1), min_size=1, max_size=6, unique=True))
    numbers = st.floats(-(2.0**40), 2.0**40, width=32)
    matrix = data.draw(arrays(np.float32, (len(words), data.draw(st.integers(1, 5))), elements=numbers))
    path = tmp_path_factory.mktemp("vectors") / name
    write_vectors(path, Vectors(words, matrix))
    vectors = read_vectors(path)
    assert vectors.words == words and np.array_equal(vectors.matrix, matrix)


@given(st.data(), st.sampled_from(list(FORMS)[:4] + list(FORMS)[-2:]))
def test_a_file_with_any_damage_is_read_or_refused_in_one_line(tmp_path_factory, data, name):
    content, path = FORMS[name], tmp_path_factory.getbasetemp() / "damaged.vec"
    at, lost = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 40))
    path.write_bytes(content[:at] + data.draw(st.binary(max_size=4)) + content[at + lost :])
    try:
        vectors = read_vectors(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert np.isfinite(vectors.matrix).all()


@given(arrays(np.float32, (3, 4), elements=st.floats(-9, 9, width=32)), st.sampled_from([b"", b"\n"]))
def test_any_binary_file_is_read_back(tmp_path_factory, matrix, end):
    path = tmp_path_factory.getbasetemp() / "any.bin"
    path.write_bytes(b"3 4\n" + b"".join(b"w%d " % at + row.tobytes() + end for at, row in enumerate(matrix)))
    assert np.array_equal(read_vectors(path).matrix, matrix)


def test_reading_takes_little_more_memory_than_the_vectors(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "_BLOCK_BYTES", 1 << 15)
    (tmp_path / "x.vec").write_text("".join(f"w{at}{' 0.12345' * 300}\n" for at in range(2000)))
    read_vectors(tmp_path / "x.vec", 1)  # Arrow imports modules when it is first used
    tracemalloc.start()
    size, peak = read_vectors(tmp_path / "x.vec").matrix.nbytes, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * size


@settings(max_examples=10)  # each waits for the disk
@given(arrays(np.float32, (3, 2), elements=st.floats(-9, 9, width=32)), st.text(max_size=4), st.integers(1, 50))
def test_a_subword_table_is_read_back_unless_it_is_cut_short(tmp_path_factory, rows, owner, lost):
    path = tmp_path_factory.getbasetemp() / "table"
    table = SubwordTable(np.arange(3), np.arange(3)[::-1], rows, 3, 6, "ja", owner)
    table.save(path)
    np.testing.assert_equal(vars(SubwordTable.load(path)), vars(table))
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match="not a whole subword table"):
        SubwordTable.load(path)


def test_a_written_file_is_plain_word2vec_text(tmp_path):
    write_vectors(tmp_path / "out.vec", Vectors(WORDS, MATRIX))
    header, *rows, end = (tmp_path / "out.vec").read_bytes().decode().split("\n")
    assert (header, end) == (HEADER, "") and [row.split(" ")[0] for row in rows] == WORDS
    assert np.array_equal(np.array([row.split(" ")[1:] for row in rows], np.float32), MATRIX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"3 2\na 1 2\nb 1\nc 1 2\n", "line 3: 1 fields follow the word, not 2"),
        (b"3 2\na 1 2\nb 1 2\nc nan 2\n", "line 4: a field is not a finite number"),
        (b"a 1 2\nb 1,5 2\n", "line 2: a field is not a finite number"),
        (b"5 2\na 1 2\nb 1 2\n", "line 3: the file ends after 2 rows, but line 1 says 5"),
        (b"2 2\na 1 2\n\xe9 1 2\n", "line 3: not UTF-8"),
        ("1 2\na 1 2\n".encode("utf-16"), "line 1: not UTF-8"),
        (binary(b"\n")[:-5], "line 8: the row is cut short"),
        (b"", "line 1: no vectors"),
        (b"1 2\na 1 2\nb 1 2\n", "line 1: it says 1 rows, but more follow"),
        (b"2 2\ra 1 2\rb 1 2\r", "line 1: lines end in CR alone"),
        (b"a 0,5 2\n", "line 1: .* points in numbers"),
        (b"a,0.5,2\n", "line 1: .* with spaces between"),
        (b"1 2\na;0.5;2\n", "line 2: .* spaces between fields"),
        (b"1\t2\na\t0.5\t2\n", "line 2: .* spaces between fields"),
        (b"word x y\na 1 2\n", "line 1: a field is not a finite number"),
        (b"word 0 1 2 3\na 1 2 5 7\n", "line 1: it numbers the columns"),
        (b'"a" 1 2\n"b" 1 2\n', "line 1: every word is quoted"),
        (b"PK\x03\x04\x14\0", "line 1: not text but a zip archive"),
        (gzip.compress(b"a 1 2\n", mtime=0), "line 1: not text but gzip"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "bad.vec").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.vec, {message}"):
        read_vectors(tmp_path / "bad.vec")


def test_of_repeated_words_the_first_is_kept_and_the_rest_are_counted(tmp_path, caplog):
    (tmp_path / "x.vec").write_text("4 1\na 1\nb 2\na 3\na 4\n")
    with caplog.at_level("INFO", "xljax"):
        vectors = read_vectors(tmp_path / "x.vec")
    assert vectors.words == ["a", "b"] and vectors["a"] == 1 and "2 repeated words" in caplog.text


def test_vectors_that_are_not_finite_are_never_written(tmp_path):
    with pytest.raises(InputError, match="not finite"):
        write_vectors(tmp_path / "x.vec", Vectors(["a"], np.array([[np.nan]], np.float32)))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tabs.txt", "cat\tchat\nDog\tChien\nice cream\tglace\n"),
        ("spaces.txt", "\ufeffcat chat\r\n\r\nDog  Chien \r\nice cream glace"),
        ("scores.txt", "cat\tchat\t0.5\nDog\tChien\t-0.25\nice cream\tglace\t0.1\n"),
        ("quoted.tsv", '"cat"\t"chat"\n"Dog"\t"Chien"\n"ice cream"\t"glace"\n'),
        ("european.csv", "cat;chat\nDog;Chien\nice cream;glace, la\n"),
        ("sheet.csv", 'cat,chat\n"Dog",Chien\nice cream,glace\n'),
    ],
)
def test_dictionaries_read_alike(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    dictionary = Dictionary.read(tmp_path / name)
    english, french = Vectors(["dog", "cat"], np.eye(2)), Vectors(["chat", "chien"], np.eye(2))
    assert dictionary.skipped == 1 and dictionary.rows(english, french).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(InputError, match="the other way round"):
        dictionary.rows(french, english)
