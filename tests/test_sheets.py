"""Dictionaries, ratings, labelled texts, contrastive sets and word lists, as people and spreadsheets save them."""

import csv
import gzip
import io
import unicodedata
import zipfile

import numpy as np
import pytest
from helpers import write_corpus
from hypothesis import given
from hypothesis import strategies as st

from xljax import InputError
from xljax.data.labelled import read_labelled
from xljax.embeddings import Dictionary, Vectors
from xljax.embeddings.word_list import arriving_words
from xljax.evaluation.contrastive import read_contrastive
from xljax.evaluation.similarity import read_ratings


def looked_up(path):
    with path.open("rb") as file:
        return [word for words in arriving_words(file.fileno(), str(path), {",", '"a"'}.__contains__) for word in words]


def labelled(path):
    return read_labelled(path.parent, "train", "en")


def pairs(path):
    dictionary = Dictionary.read(path)
    return dictionary.pairs, dictionary.skipped


READERS = [
    (pairs, "cat\tchat\ntea\tthé\n"),
    (read_ratings, "cat\tchat\t1.5\ntea\tthé\t2\n"),
    (labelled, "text\tlabel\nthé\ta\n"),
    (read_contrastive, '{"source": "a", "target": "b", "wrong": "c"}\n{"source": "a", "target": "é", "wrong": "c"}\n'),
    (looked_up, "cat\nthé\n"),
]


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sheet1.xml", text)
    return content.getvalue()


@pytest.mark.parametrize(("read", "text"), READERS)
def test_line_ends_marks_and_empty_cells_change_nothing(tmp_path, read, text):
    path = tmp_path / "train.en.tsv"
    path.write_bytes(text.encode())
    expected = read(path)
    ends = ["\r\n", "\t\t\n"] + (["\r", "\r\r\n"] if read is not looked_up else [])
    for saved in (*(text.replace("\n", end) for end in ends), "\ufeff" + text, text.rstrip(), f"\n{text}\t\t\n\n"):
        path.write_bytes(saved.encode())
        assert read(path) == expected, saved
    if read is not looked_up:
        path.unlink()
        (tmp_path / "train.en.tsv.gz").write_bytes(gzip.compress(text.encode()))
        assert read(tmp_path / "train.en.tsv.gz") == expected


@pytest.mark.parametrize(("read", "text"), READERS)
def test_other_encodings_and_archives_are_refused(tmp_path, read, text):
    for content, message in [
        (text.encode("cp1252"), "line 2: not UTF-8"),
        (text.replace("é", "茶").encode("shift_jis"), "line 2: not UTF-8"),
        *((text.replace("\n", "\r\n").encode(form), "line 1: not UTF-8") for form in ("utf-16", "utf-16-le")),
        (zipped(text), "line 1: not text but a zip archive or a workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "line 1: not text but an Excel workbook"),
        (gzip.compress(text.encode()), "line 1: not text but gzip"),
    ]:
        (tmp_path / "train.en.tsv").write_bytes(content)
        with pytest.raises(InputError, match=f"train.en.tsv, {message}"):
            read(tmp_path / "train.en.tsv")


@st.composite
def sheets(draw, header, rows, optional_header=True):
    """The rows, then a name and content that Python's own writer gives them in one of Excel's dialects."""
    rows, separator = draw(st.lists(rows, min_size=1, max_size=4)), draw(st.sampled_from("\t,;"))
    quoting, end = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])), draw(st.sampled_from(["\n", "\r\n"]))
    mark, spare = draw(st.sampled_from(".,")), [""] * draw(st.integers(0, 2))
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=end)
    for row in [*[header] * (not optional_header or draw(st.booleans())), *rows, [""] * len(header)]:
        writer.writerow([str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row] + spare)
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))
    return rows, "train.en.tsv" if separator == "\t" else "train.en.csv", content


def saved(tmp_path_factory, name, content):
    path = tmp_path_factory.getbasetemp() / f"sheet{name[-3:]}" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


WORDS = st.text("aé猫,'\"", min_size=1, max_size=4) | st.just("a\u00a0b")
NUMBERS = st.floats(-10, 10)


@given(sheets(["English", "French"], st.tuples(WORDS, WORDS) | st.tuples(WORDS, WORDS, NUMBERS)))
def test_any_dictionary_is_read_back(tmp_path_factory, sheet):
    rows, *file = sheet
    assert pairs(saved(tmp_path_factory, *file)) == ([row[:2] for row in rows], 0)


@given(sheets(["Word 1", "Word 2", "Human (mean)"], st.tuples(WORDS, WORDS, NUMBERS)))
def test_any_ratings_are_read_back(tmp_path_factory, sheet):
    rows, *file = sheet
    assert read_ratings(saved(tmp_path_factory, *file)) == rows


@given(sheets(["Text", "label"], st.tuples(st.text('a ,;"\n').map("x{}x".format), st.sampled_from("ab")), False))
def test_any_labelled_texts_are_read_back(tmp_path_factory, sheet):
    rows, *file = sheet
    found = labelled(saved(tmp_path_factory, *file))
    assert list(zip(*found, strict=True)) == [(text.replace("\n", " "), label) for text, label in rows]


@given(st.sampled_from([read for read, _ in READERS[:4]]), st.text('a1.,;"\t \r\n#{}[]\u3000', max_size=30))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, read, text):
    path = saved(tmp_path_factory, "train.en.csv", ("text,label\n" * (read is labelled) + text).encode())
    try:
        read(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("read", "name", "text", "expected"),
    [
        (pairs, "commas.txt", "cat,chat\nice cream,glace\n", ([("cat", "chat")], 1)),
        (pairs, "gaps.csv", "sep=,\ncat,chat\ndog,,a-note\n", ([("cat", "chat")], 1)),
        (pairs, "gaps.txt", "a\tb\nc\t\td\nice cream\t\n", ([("a", "b"), ("c", "d")], 1)),
        (pairs, "cell.txt", 'a\tb\t1\nc\t"d\ne"\t\n', ([("a", "b")], 1)),
        (pairs, "marks.txt", '"\t"\t0.5\na\t"\n"\tb\n', ([('"', '"'), ("a", '"'), ('"', "b")], 0)),
        (pairs, "no header.txt", "word mot\nen de\nroom salle 2\n", ([("word", "mot"), ("en", "de")], 1)),
        (read_ratings, "spaces.txt", "# a note\nw1 w2 score\na b 1,5\n", [("a", "b", 1.5)]),
        (read_ratings, "ids.csv", "ID,w1,w2,score\n1,a,b,3\n2,c,d,4\n", [("a", "b", 3), ("c", "d", 4)]),
        (read_ratings, "simlex.txt", "w1\tw2\tPOS\tscore\tsd\na\tb\tN\t3\t1\n", [("a", "b", 3)]),
        (labelled, "train.en.tsv", 'label\ttext\na\t"one\nb\ttwo"\tend\n', (['"one', 'two"\tend'], ["a", "b"])),
        (looked_up, "words", "a\rb", ["a", "b"]),
        (looked_up, "words", 'a,,\n"1,5";\n1,000\n"5"""\n,\n"a"\n,,\n', ["a", "1,5", "1,000", '5"', ",", '"a"']),
    ],
)
def test_untidy_files(tmp_path, read, name, text, expected):
    (tmp_path / name).write_text(text)
    assert read(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("read", "name", "text", "message"),
    [
        (pairs, "a.csv", 'a,b\nc,"d\ne,f\n', "line 2: a quotation mark is never closed"),
        (read_ratings, "a.txt", "a b 1\n\nice cream cake 2\nc d 3\n", "line 3: .* is not two words and a rating"),
        (read_ratings, "a.csv", "a,b,1,0.5\nc,d,,0.5\ne,f,2,0.5\n", "line 2: .* is not two words and a rating"),
        (labelled, "train.en.csv", "text,label\nyes, please,a\n", "line 2: 3 columns, not 2"),
        (labelled, "train.en.tsv", "text\tlabel\nyes\t\n", "line 2: no label"),
        (labelled, "train.en.tsv", "yes\ta\n", "line 1: name the columns"),
        (labelled, "train.en.xlsx", "PK\x03\x04", "line 1: not text"),
        (looked_up, "words", "cat\ndog,chien\n", "line 2: several columns"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, read, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}, {message}"):
        read(tmp_path / name)


def test_words_that_end_in_cr_alone_are_refused(tmp_path):
    (tmp_path / "words").write_bytes(b"a\rb\rc\r")
    with pytest.raises(InputError, match=r"words.* CR alone"):
        looked_up(tmp_path / "words")


def test_a_file_of_labels_may_have_a_header_and_empty_rows_but_no_gap(tmp_path):
    write_corpus(tmp_path, {"train.en": ["text", "one", "two"], "train.en.labels": ["label", '"a"\t', "b", "", ""]})
    assert read_labelled(tmp_path, "train", "en") == (["one", "two"], ["a", "b"])
    with pytest.raises(InputError, match="labels, line 2: no label"):
        read_labelled(write_corpus(tmp_path, {"train.en.labels": ["a", "", "b"]}), "train", "en")


@pytest.mark.parametrize("forms", [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_word_is_found_in_either_unicode_form(tmp_path, forms):
    listed, known = (unicodedata.normalize(form, "việt がっこう") for form in forms)
    vectors = Vectors(known.split(), np.eye(2))
    assert Dictionary.read(write_corpus(tmp_path, {"d": [listed]}) / "d").rows(vectors, vectors).tolist() == [[0, 1]]
