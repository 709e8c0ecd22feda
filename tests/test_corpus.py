from itertools import combinations, groupby

import pytest
from helpers import lines_of, write_corpus
from hypothesis import given
from hypothesis import strategies as st

from xljax import InputError
from xljax.data.corpus import Corpus
from xljax.data.demo import write_demo
from xljax.experiments.config import load_config
from xljax.experiments.nmt.settings import checked
from xljax.experiments.sources import gather

PAIRS = {"train.en": [f"word {n}, yes." for n in range(60)], "train.vi": [f"từ {n}, vâng." for n in range(60)]}


def sources(folder, **keys):
    return gather(
        checked(load_config("multilingual", {"data.dir": folder} | {f"data.{k}": v for k, v in keys.items()}))
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.vi": ["a"] * 59}, r"train\.en has 60 lines but .*train\.vi has 59"),
        ({"train.docids": ["a"] * 3}, r"train\.docids has 3 lines but .*train\.\w\w has 60"),
        ({"test.en": ["a"]}, r"test\.en has no other side"),
        ({"train.vi": [""] * 60}, "under 2 lines"),
        ({"train.vi.gz": []}, "remove one"),
    ],
)
def test_a_faulty_corpus_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        sources(write_corpus(tmp_path, PAIRS | files))


def test_an_unknown_direction_lists_the_languages(tmp_path):
    with pytest.raises(InputError, match="en, vi"):
        sources(write_corpus(tmp_path, PAIRS), directions="en-fr")


def test_a_held_out_dev_set_is_in_no_training_direction(tmp_path, caplog):
    with caplog.at_level("INFO", "xljax"):
        found = sources(write_corpus(tmp_path, {name: lines * 2 for name, lines in PAIRS.items()}))
    assert "no dev set, so 6 lines of train are held out" in caplog.text
    assert found.held_out == 6 and len(found.dev) == len(found.train) == 2
    assert [found.seen_in_training(part) for part in found.dev] == [0, 0]


def test_awkward_paths_and_codes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_corpus(tmp_path / "私の data", {"train.EN": PAIRS["train.en"], "train.vi_VN": PAIRS["train.vi"]})
    assert list(map(str, sources("~/私の data", directions="en-US-VI").directions)) == ["en-vi"]


def test_a_relative_path_and_regions_in_the_names_of_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "corpus", {"train.ja_JP": PAIRS["train.en"], "train.zh-CN": PAIRS["train.vi"]})
    (part,) = sources("corpus", directions="JA-zh").train
    assert (part.name, list(part.target)) == ("ja-zh", PAIRS["train.vi"])


def test_crlf_on_one_side_changes_nothing(tmp_path):
    windows = PAIRS | {"train.vi": [f"{line}\r" for line in PAIRS["train.vi"]]}
    clean, odd = (sources(write_corpus(tmp_path / name, files)) for name, files in (("a", PAIRS), ("b", windows)))
    assert [(*part.source, *part.target, *part.lines) for part in odd.train] == [
        (*part.source, *part.target, *part.lines) for part in clean.train
    ]


def test_no_dev_or_test_line_is_left_out(tmp_path):
    sides = {"en": ["", "word " * 5000, "a"], "vi": ["b", "c", ""]}
    files = {f"{split}.{code}": lines for split in ("dev", "test") for code, lines in sides.items()}
    found = sources(write_corpus(tmp_path, PAIRS | files), directions="en-vi")
    assert [part.lines.tolist() for part in (*found.dev, *found.test)] == [[0, 1, 2]] * 2


def test_one_variety_never_stands_in_for_another(tmp_path):
    files = {"train.pt-BR": PAIRS["train.vi"], "train.pt-PT": PAIRS["train.vi"], "train.en": PAIRS["train.en"]}
    found = sources(
        write_corpus(tmp_path, files | {"test.en": ["a"], "test.pt-BR": ["b"]}), directions="en-pt-BR,en-pt-PT"
    )
    assert [part.name for part in found.test] == ["en-pt_br"]


def test_document_offsets(tmp_path):
    corpus = Corpus(write_corpus(tmp_path, PAIRS | {"train.docids": "a" * 10 + "b" * 20 + "a" * 30}))
    assert corpus.document_offsets("train", corpus.text("train", "en")).tolist() == [0, 10, 30, 60]


@given(
    st.lists(st.text("a1é猫", max_size=2), min_size=1),
    st.sampled_from(["", "\r", " "]),
    st.sampled_from(["", "\ufeff"]),
)
def test_a_document_starts_wherever_the_id_changes(tmp_path_factory, ids, end, start):
    saved = [start * (at == 0) + name + end * (at % 2) for at, name in enumerate(ids)]
    files = dict.fromkeys(PAIRS, ("x",) * len(ids)) | {"train.docids": saved}
    corpus = Corpus(write_corpus(tmp_path_factory.getbasetemp() / "docids", files))
    offsets = corpus.document_offsets("train", corpus.text("train", "en"))
    assert (offsets[1:] - offsets[:-1]).tolist() == [len(list(lines)) for _, lines in groupby(ids)]


def test_extra_corpora_train_only_and_are_respaced(tmp_path):
    extra = write_corpus(tmp_path / "extra", {"train.fr": ["mot , oui ."] * 9, "train.vi": ["từ 7 , vâng ."] * 9})
    found = sources(write_corpus(tmp_path / "main", PAIRS), directions="en-vi", extra=f"{extra}:fr-vi")
    assert set(found.train[1].target) == {"từ 7, vâng."}
    assert [part.name for part in found.dev] == ["en-vi"]


def test_the_demo_is_seeded_and_its_languages_share_no_spelling(corpus, tmp_path):
    write_demo(tmp_path, train=300, held_out=12, mono=10)
    assert all(path.read_bytes() == (corpus / path.name).read_bytes() for path in tmp_path.iterdir())
    words = [set(" ".join(lines_of(corpus / f"train.{code}")).lower().split()) for code in ("en", "fr", "de", "vi")]
    assert not any(first & second for first, second in combinations(words, 2))


def test_the_demo_lexicon_translates_its_text(corpus):
    lexicon = dict(line.split("\t") for line in lines_of(corpus / "lexicon.en-fr"))
    for english, french, distance in zip(
        *(lines_of(corpus / f"train.{x}") for x in ("en", "fr", "antecedents")), strict=True
    ):
        if distance == "0":
            assert sorted(lexicon[word] for word in english.lower()[:-1].split()) == sorted(french.lower()[:-1].split())


def test_demo_pronouns_need_an_earlier_sentence_of_their_document(corpus):
    english, vietnamese, documents, distances = (
        lines_of(corpus / f"train.{x}") for x in ("en", "vi", "docids", "antecedents")
    )
    pronouns = [(line, int(distance)) for line, distance in enumerate(distances) if distance != "0"]
    assert all(documents[line] == documents[line - distance] for line, distance in pronouns)
    assert [len({text[line].split()[0] for line, _ in pronouns}) for text in (vietnamese, english)] == [1, 3]
    # The antecedent's noun, which starts a Vietnamese sentence, settles the English pronoun.
    links = {(vietnamese[line - distance].split()[0], english[line].split()[0]) for line, distance in pronouns}
    assert len(links) == len({noun for noun, _ in links})
