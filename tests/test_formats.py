"""Corpora as they are distributed, and as spreadsheets save them."""

import csv
import gzip
import io
import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest
from helpers import write_corpus
from hypothesis import assume, given
from hypothesis import strategies as st

from xljax import InputError
from xljax.cli import main
from xljax.data.corpus import Corpus
from xljax.data.locations import corpus_folder
from xljax.data.text import clean, read_blocks, read_lines

EN, VI = ['He said "no", twice.', "Yes; no", "Plain"], ['"Không", anh nói.', "Có, không", "Thường"]
PAIRS = list(zip(EN, VI, strict=True))
cells = st.text('ab "",;\t\n\r\u2028é語', max_size=8)
tables = st.lists(st.tuples(cells, cells), max_size=6).map(lambda rows: [*rows, ("end", "hết")])


def read(path, split="train", directions="", sides=("en", "vi")):
    corpus = Corpus(corpus_folder(path, directions), (split,))
    return list(zip(*(corpus.text(split, side) for side in sides), strict=True))


def saved(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(encoding)) if path.suffix == ".gz" else text.encode(encoding))
    return path


def sheet(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def cleaned(rows):
    return [tuple(map(clean, row)) for row in rows]


@pytest.mark.parametrize(
    "name", ["TED2020.en-vi.{}", "train.en-vi.{}", "opus.en-vi-train.{}", "corpus.{}", "train_{}.txt", "{}.txt"]
)
def test_moses_pairs(tmp_path, name):
    write_corpus(tmp_path, {name.format("en"): EN, name.format("vi"): VI, "README.md": ["a"], "notes.txt": ["b"]})
    assert read(tmp_path) == PAIRS


def test_splits_go_by_name_and_a_stem_picks_one_corpus(tmp_path):
    write_corpus(tmp_path, {"big.en": EN, "big.vi": VI, "newstest2014.en": EN[:1], "newstest2014.vi": VI[:1]})
    saved(tmp_path / "validation.en-vi.tsv", "a\tb")
    assert [read(tmp_path, split) for split in ("train", "dev", "test")] == [PAIRS, [("a", "b")], PAIRS[:1]]
    write_corpus(tmp_path, {"big.tok.en": EN[:2], "big.tok.vi": VI[:2]})
    with pytest.raises(InputError, match="could each be the train set"):
        read(tmp_path)
    assert read(tmp_path / "big.tok") == PAIRS[:2]


def test_a_plain_folder_is_read_in_place_and_only_a_splits_own_name_adds_to_it(tmp_path):
    write_corpus(tmp_path, {"train.en": EN, "train.vi": VI, "mono.vi": VI, "test2017.en": EN, "test2017.vi": VI})
    assert corpus_folder(tmp_path) == tmp_path
    write_corpus(tmp_path, {"valid.en": EN[:1], "valid.vi": VI[:1]})
    assert (read(tmp_path), read(tmp_path, "dev")) == (PAIRS, PAIRS[:1])
    assert list(read_lines(corpus_folder(tmp_path) / "mono.vi")) == VI


def test_a_folder_that_has_the_split_asked_for_is_read_in_place(tmp_path):
    write_corpus(tmp_path, {"test.en": EN, "test.vi": VI, "train_log.txt": ["loss 1"]})
    assert corpus_folder(tmp_path, "en-vi", "test") == tmp_path


@pytest.mark.parametrize("ids", ["train.docids", "train.docids.gz"])
def test_docids_alone_do_not_make_a_folder_plain(tmp_path, ids):
    write_corpus(tmp_path, {"train.en.txt": EN, "train.vi.txt": VI})
    (tmp_path / "contrastive.old").mkdir()
    saved(tmp_path / ids, "a\na\nb\n")
    corpus = Corpus(corpus_folder(tmp_path))
    assert corpus.document_offsets("train", corpus.text("train", "en")).tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("name", "text", "directions"),
    [
        ("a.en-fr.tsv", "No\tNon", "en-fr"),
        ("a.en-fr.csv", "sep=;\nfr;en\nNon;No", "en-fr"),
        ("a.pt_br-en.tsv", "No\tNon", "pt_br-en"),
        ("a.en-zh_CN.tsv", "No\tNon", "en-zh"),
        ("new_en-fr_new.tsv", "No\tNon", "en-fr"),
    ],
)
def test_a_tables_name_and_first_row_are_not_misread(tmp_path, name, text, directions):
    assert read(saved(tmp_path / name, text), directions=directions, sides=directions.split("-")) == [("No", "Non")]


def test_tables_that_share_a_language_are_not_two_sides(tmp_path):
    saved(tmp_path / "train.en-fr.txt", "Rain\tPluie")
    assert read(saved(tmp_path / "train.en-vi.txt", "Rain\tMưa")) == [("Rain", "Mưa")]


def test_an_opus_archive_with_its_documents(tmp_path):
    files = {"en": EN, "vi": VI, "ids": ["en/1\tvi/1\t1\t1", "en/1\tvi/1\t2\t2", "en/2\tvi/2\t1\t1"], "xml": ["<a/>"]}
    with zipfile.ZipFile(tmp_path / "en-vi.txt.zip", "w") as archive:
        for ending, lines in files.items():
            archive.writestr(f"TED.en-vi.{ending}", "\n".join(lines))
    corpus = Corpus(corpus_folder(tmp_path / "en-vi.txt.zip"))
    assert read(tmp_path / "en-vi.txt.zip") == PAIRS
    assert corpus.document_offsets("train", corpus.text("train", "en")).tolist() == [0, 2, 3]


def test_an_edited_file_is_exported_again(tmp_path):
    assert read(saved(tmp_path / "a.tsv", "en\tvi\na\tb")) == [("a", "b")]
    assert read(saved(tmp_path / "a.tsv", "en\tvi\nc\td")) == [("c", "d")]


@given(tables, st.sampled_from(["a.csv,", "a.csv;", "a.tsv\t", "a.csv.gz,"]), st.sampled_from([0, csv.QUOTE_ALL]))
def test_a_spreadsheets_table_gives_its_cells(tmp_path_factory, rows, form, quoting):
    text = sheet([("English", "vi"), *rows, ("", "")], delimiter=form[-1], quoting=quoting)
    # With a lone CR as its only reason for quotes, a TSV file could as well be plain.
    assume(form[-1] != "\t" or "\r" not in "".join(map("".join, rows)))
    assert read(saved(tmp_path_factory.mktemp("sheet") / form[:-1], text, "utf-8-sig")) == cleaned(rows)


@given(st.lists(st.tuples(*[st.text('ab "",é', max_size=6)] * 2), max_size=5))
def test_in_a_plain_tsv_file_quotes_are_text(tmp_path_factory, rows):
    rows = [("a", "b"), *rows, ('"Quoted."', "Bare")]
    path = saved(tmp_path_factory.mktemp("plain") / "a.en-vi.tsv", "\n".join(map("\t".join, rows)))
    assert read(path) == cleaned(rows)


@given(tables, st.booleans(), st.booleans())
def test_json_lines_give_their_texts(tmp_path_factory, rows, nested, escaped):
    records = [{"id": str(number), "vi": vi or None, "en": en} for number, (en, vi) in enumerate(rows)]
    records = [{"id": record.pop("id"), "translation": record} if nested else record for record in records]
    text = "".join(json.dumps(record, ensure_ascii=escaped) + "\r\n\r\n" for record in records)
    assert read(saved(tmp_path_factory.mktemp("json") / "train.jsonl", text).parent) == cleaned(rows)


def test_parquet_shards_are_joined(tmp_path):
    for number, pairs in enumerate((PAIRS[:2], PAIRS[2:])):
        table = pyarrow.table({"translation": [{"en": en, "vi": vi} for en, vi in pairs]})
        pyarrow.parquet.write_table(table, tmp_path / f"train-0000{number}-of-00002.parquet")
    assert read(tmp_path) == PAIRS


def test_other_columns_are_passed_over_and_one_names_the_documents(tmp_path):
    rows = [("ID", "Doc id", "vi", "url", "EN"), *zip("123", ("a", "", "b"), VI, "xyz", EN, strict=True)]
    corpus = Corpus(corpus_folder(saved(tmp_path / "a.csv", sheet(rows))))
    assert read(tmp_path) == PAIRS and sorted(corpus.languages) == ["en", "vi"]
    assert corpus.document_offsets("train", corpus.text("train", "en")).tolist() == [0, 2, 3]


@pytest.mark.parametrize("directions", ["ja-vi", "vi-ja"])
@pytest.mark.parametrize("header", ["", "source\ttarget\n"])
def test_scripts_tell_unnamed_columns_apart(tmp_path, directions, header):
    path = saved(tmp_path / "train.tsv", header + "Mưa.\t雨だ。\n")
    assert read(path, directions=directions, sides=("ja", "vi")) == [("雨だ。", "Mưa.")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", b"Hello\tXin chao\n", "does not say which language"),
        ("a.tsv", b"en\tvi\na\tb\nc\td\te\n", "line 3: 3 columns, not 2"),
        ("a.tsv", b"en vi\na b\n", "has one column"),
        ("a.tsv", b"en\tvi\ra\tb\rc\td", "end in CR alone"),
        ("a.txt", "en\tvi\na\tb".encode("utf-16"), "line 1: not UTF-8"),
        ("a.csv", "en,ja\na,雨".encode("shift_jis"), "line 2: not UTF-8"),
        ("a.csv", b'en,vi\na,b\n"c,d\ne,f\n', "line 3: a quotation mark is never closed"),
        ("a.csv", b"en,vi\n", "has no text"),
        ("a.jsonl", b'{"en": "a", "vi": "b"}\n{"en": "a",', "line 2: not a whole JSON"),
        ("a.jsonl", b'{"en": "a", "vi": ["b"]}', "line 1: a translation is not text"),
        ("a.jsonl", b'{"input": "a", "output": "b"}', "no two languages"),
        ("train.json", b'[{"en": "a", "vi": "b"}]', "line 1: not a record"),
        ("a.parquet", b"PAR1", "not a whole Parquet"),
        ("a.zip", b"PK\x03\x04", "cannot be unpacked"),
        ("a.xlsx", b"PK\x03\x04", "CSV UTF-8"),
        ("a.tar.gz", b"", "unpack it"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path / name, directions="en-vi")


def test_a_header_counts_for_more_than_the_order_in_a_name(tmp_path):
    assert read(saved(tmp_path / "a.en-vi.tsv", "target\tsource\nmưa\train")) == [("rain", "mưa")]
    assert read(saved(tmp_path / "b.en-vi.tsv", "vi_text\ten_text\nmưa\train")) == [("rain", "mưa")]
    with pytest.raises(InputError, match="different languages"):
        read(saved(tmp_path / "a.en-fr.tsv", "No\tNon\nYes\tOui"))


def test_uneven_sides_are_named_as_the_user_has_them(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}/x.en has 3 lines but {tmp_path}/x.vi has 2"):
        read(write_corpus(tmp_path, {"x.en": EN, "x.vi": VI[:2]}))


def test_monolingual_text_whose_lines_end_in_cr_is_refused(tmp_path):
    with pytest.raises(InputError, match="CR alone"):
        list(read_blocks(saved(tmp_path / "mono.en", "a b\rc d\re f\r"), 1000))


@given(st.randoms(use_true_random=False), st.booleans())
def test_alt_is_joined_by_id_and_split_by_its_lists(tmp_path_factory, rng, zipped):
    folder, articles = tmp_path_factory.mktemp("alt"), {"train": (70, 5), "dev": (12,), "test": (3,)}
    ids = [(article, number) for article in (70, 5, 12, 3, 99) for number in (1, 2, 10)]
    lacking = {("vi", 5, 2), ("en", 3, 1)}
    files = {
        f"ALT-Parallel-Corpus/data_{code}.txt": "".join(
            f"SNT.{a}.{n}\t{code} {a} {n}\r\n" for a, n in rng.sample(ids, len(ids)) if (code, a, n) not in lacking
        )
        for code in ("en", "vi", "en_tok", "bg")
    }
    with zipfile.ZipFile(folder / "alt.zip", "w") as archive:
        for name, text in files.items():
            archive.write(saved(folder / name, text), name)
    path = folder / "alt.zip" if zipped else folder
    with pytest.raises(InputError, match=r"has no URL-train\.txt"):
        read(path)
    for split, listed in articles.items():
        saved(folder / f"URL-{split}.txt", "".join(f"URL.{article}\thttp://a.test/{article}\n" for article in listed))

    train = [(f"en {a} {n}", "" if (a, n) == (5, 2) else f"vi {a} {n}") for a, n in ids[:6]]
    assert read(path, "train", "en-vi") == train
    assert read(path, "test", "en-vi") == [("en 3 2", "vi 3 2"), ("en 3 10", "vi 3 10")]
    corpus = Corpus(corpus_folder(path))
    assert corpus.languages == ["bn", "en", "vi"]
    assert corpus.document_offsets("train", corpus.text("train", "en")).tolist() == [0, 3, 6]


def test_a_check_names_the_lines_of_each_finding(tmp_path, capfd):
    pairs = [(f"line {n}", f"dòng {n}") for n in range(20)]
    pairs += [("", "x"), pairs[0], ("same", "same"), ("a", "b " * 40), ("a b " * 200, "c d " * 200)]
    saved(tmp_path / "train.csv", sheet([("en", "vi"), *pairs]))
    for split in ("dev", "test"):
        saved(tmp_path / f"{split}.csv", sheet([("en", "vi"), ("new", "mới"), pairs[3]]))
    assert main(["check", str(tmp_path), "--directions=en-vi", "--json"]) == 0
    found = json.loads(capfd.readouterr().out)
    train, test = found["train"]["en-vi"], found["test"]["en-vi"]
    lines = {name: finding["lines"] for name, finding in train["findings"].items()}
    assert lines == {"empty": [21], "repeated": [22], "untranslated": [23], "uneven": [24], "too_long": [25]}
    assert test["findings"]["in_train"] == {"count": 1, "lines": [2]}
    assert (train["lines"], train["lengths"]["characters"]["en"]["longest"]) == (25, 799)
    assert main(["check", str(tmp_path), "--config.data.max_length=1024"]) == 0
    printed = capfd.readouterr().out
    assert "1 empty on a side, left out: line 21" in printed and "max_length" not in printed
