import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from xljax.embeddings import Dictionary, Vectors, read_vectors, vector_files, write_vectors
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
