import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xljax.data import tfds
from xljax.data.corpus import Corpus
from xljax.data.text import MAX_LINE_BYTES, read_lines
from xljax.data.tfds import corpus_folder, mono_file, wiki
from xljax.data.tfds.prepared import Prepared
from xljax.errors import InputError

features = pytest.importorskip("tensorflow_datasets").features
from reference import tfds_sets as sets  # noqa: E402

TED, WMT = "tfds:ted_multi_translate", "tfds:wmt14_translate/de-en"
PAIRS = [(f"Satz {n}", f"sentence {n}") for n in range(20)]
TALKS = [(f"talk {n // 10}", {"ja": f"文{n}", "vi": f"câu {n}"}) for n in range(40)]


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("XLJAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "data"


def rows(folder, split, *names):
    return list(zip(*(read_lines(folder / f"{split}.{name}") for name in names), strict=True))


def prepare_wmt(data_dir, pairs=PAIRS, version="1.0.0"):
    splits = {"train": pairs, "validation": PAIRS[:3], "test": PAIRS[3:5]}
    return sets.prepare_pairs(data_dir, "wmt14_translate/de-en", ("de", "en"), splits, "news/{}".format, version)


def refusal(function, *arguments):
    with pytest.raises(InputError) as error:
        function(*arguments)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("spec", [TED, f"{TED}/plain_text"])
def test_ted_gives_back_the_corpus_it_was_made_from(data_dir, corpus, spec):
    sets.prepare_ted(data_dir, corpus, ["en", "ja", "vi"])
    folder = corpus_folder(spec, "ja-vi,vi-ja")
    assert Corpus(folder).languages == ["ja", "vi"]
    for split in ("train", "dev", "test"):
        assert rows(folder, split, "docids", "ja", "vi") == rows(corpus, split, "docids", "ja", "vi")
    stored = [record["talk_name"].bytes_list.value[0].decode() for record in Prepared(spec).records("train")]
    assert stored != list(read_lines(corpus / "train.docids"))


def test_talks_whose_order_is_lost_are_not_documents(data_dir):
    sets.prepare_talks(data_dir, {"train": TALKS}, key="row {}".format)
    folder = corpus_folder(TED, "ja-vi")
    assert sorted(rows(folder, "train", "ja", "vi")) == sorted(tuple(texts.values()) for _, texts in TALKS)
    assert len(set(rows(folder, "train", "docids"))) == len(TALKS)


def test_train_keeps_rows_for_any_direction_and_dev_for_all(data_dir):
    present = ["en ja vi", "ja vi", "en ja", "en vi", "fr vi", "en fr ja vi"]
    talks = [("talk", {code: f"{code}{n}" for code in codes.split()}) for n, codes in enumerate(present)]
    sets.prepare_talks(data_dir, {"train": talks, "validation": talks})
    folder = corpus_folder(f"{TED}/plain_text", "ja-vi,en-vi")
    first, last = ("en0", "ja0", "vi0"), ("en5", "ja5", "vi5")
    assert rows(folder, "train", "en", "ja", "vi") == [first, ("", "ja1", "vi1"), ("en3", "", "vi3"), last]
    assert rows(folder, "dev", "en", "ja", "vi") == [first, last]
    assert rows(corpus_folder(TED, "ja-vi,en-ja"), "train", "en", "ja", "vi")[2] == ("en2", "ja2", "")
    assert list(read_lines(mono_file(TED, "JA"))) == ["ja0", "ja1", "ja2", "ja5"]


def test_ted_regions_and_escapes(data_dir):
    texts = {"zh": "甲", "zh-cn": "乙", "pt": "a", "pt-br": "d&apos; &quot; &#91; &amp;lt; &copy"}
    sets.prepare_talks(data_dir, {"train": [("talk", texts)]})
    exported = Corpus(corpus_folder(TED, "zh-CN-pt-br"))
    sides = exported.sides("train", *exported.directions("zh-CN-pt-br"))
    assert [list(side) for side in sides] == [["乙"], ["d' \" [ &lt; &copy"]]


def test_wmt_lines_are_aligned_and_each_is_a_document(data_dir):
    odd = [("zwei\nZeilen\r\n", "a &amp; b"), (b"kaputt \xff", "broken"), ("x" * MAX_LINE_BYTES, "long"), (" ", "none")]
    prepare_wmt(data_dir, PAIRS + odd)
    folder = corpus_folder(WMT)
    kept = [*PAIRS, ("zwei Zeilen", "a &amp; b"), ("kaputt \ufffd", "broken")]
    assert sorted(rows(folder, "train", "de", "en")) == sorted(kept)
    assert len(set(rows(folder, "train", "docids", "de"))) == len(set(rows(folder, "train", "docids"))) == len(kept)
    assert sorted(rows(folder, "dev", "de", "en")) == PAIRS[:3]
    assert sorted(rows(folder, "test", "de", "en")) == PAIRS[3:5]
    assert corpus_folder("tfds:wmt14_translate", "en-de") == folder


def test_opus_has_only_train(data_dir):
    pairs = [(f"{de}\n", f"{en}\n") for de, en in PAIRS]
    sets.prepare_pairs(data_dir, "opus/medical", ("de", "en"), {"train": pairs}, "EMEA/{}".format)
    folder = corpus_folder("tfds:opus/medical")
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["train.de", "train.docids", "train.en"]
    assert sorted(rows(folder, "train", "de", "en")) == sorted(PAIRS)


def test_a_combined_hrlr_source_goes_by_its_first_language(data_dir):
    sets.prepare_pairs(data_dir, "ted_hrlr_translate/aztr_to_en", ("az_tr", "en"), {"train": [("o", "it &apos;s")]})
    exported = Corpus(corpus_folder("tfds:ted_hrlr_translate/aztr_to_en", "az-en"))
    assert [list(side) for side in exported.sides("train", *exported.directions("az-en"))] == [["o"], ["it 's"]]


def test_wiki40b_gives_the_sentences_of_train(data_dir):
    article = "\n_START_ARTICLE_\n猫\n_START_SECTION_\n概要\n_START_PARAGRAPH_\n猫だ。名はない。_NEWLINE_鳴く"
    sets.prepare_wiki(data_dir, "ja", {"train": [article], "test": ["_START_PARAGRAPH_\n犬だ。"]})
    assert list(read_lines(mono_file("tfds:wiki40b/ja", "ja"))) == ["猫だ。", "名はない。", "鳴く"]
    assert "no language 'vi'" in refusal(mono_file, "tfds:wiki40b/ja", "vi")
    assert "data.mono" in refusal(corpus_folder, "tfds:wiki40b/ja")


@pytest.mark.parametrize(
    "text",
    [
        "彼は「行く。すぐ。」と言った。|本当か！？|はい。",
        "Dr. J. Smith paid 3.5 m. in all. |“Why?” |Nobody knew.",
        "Ông ở TP. Huế rồi sang Mỹ. |Đó là năm 1990. |1991 thì về.",
    ],
)
def test_where_sentences_end(text):
    assert list(wiki.sentences(text.replace("|", ""))) == [part.strip() for part in text.split("|")]


_SENTENCES = st.lists(
    st.from_regex(r"[AĐ][aế]{2,4}( [bơ_]{1,4}){0,3}[.!?]|[猫はカ、]{1,6}[。！？]", fullmatch=True),
    min_size=1,
    max_size=3,
)


@given(st.lists(st.tuples(st.none() | _SENTENCES, st.lists(_SENTENCES, max_size=3)), max_size=4))
def test_an_article_gives_its_sentences_and_no_titles(sections):
    article, expected = "\n_START_ARTICLE_\nThe title. Of it", []
    for title, paragraphs in sections:
        article += f"\n_START_SECTION_\n{' '.join(title)}" if title else ""
        spaced = ("".join(s + " " * s[-1].isascii() for s in paragraph) for paragraph in paragraphs)
        article += "\n_START_PARAGRAPH_\n" + "_NEWLINE_".join(spaced)
        expected += [sentence for paragraph in paragraphs for sentence in paragraph]
    assert list(wiki.sentences(article)) == expected


def test_an_export_is_reused_until_the_data_changes(data_dir):
    prepared = prepare_wmt(data_dir, version="1.9.0")
    written = (corpus_folder(WMT) / "train.de").stat().st_mtime_ns
    assert (corpus_folder(WMT) / "train.de").stat().st_mtime_ns == written
    shutil.rmtree(prepared)
    prepare_wmt(data_dir, PAIRS[:1], "1.9.0")
    assert rows(corpus_folder(WMT), "train", "de", "en") == PAIRS[:1]
    prepare_wmt(data_dir, PAIRS[1:2], "1.10.0")
    (prepared.parent / "2.0.0.incomplete1234").mkdir()
    assert rows(corpus_folder(WMT), "train", "de", "en") == PAIRS[1:2]


def test_an_export_that_stopped_is_done_again(data_dir, monkeypatch):
    prepare_wmt(data_dir)
    write_split = tfds._write_split

    def stop_at_test(translations, split, pairs, folder):
        if split == "test":
            (folder / ".test.de.partial").touch()
            raise OSError("disk full")
        return write_split(translations, split, pairs, folder)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(tfds, "_write_split", stop_at_test)
        corpus_folder(WMT)
    folder = corpus_folder(WMT)
    assert sorted(rows(folder, "test", "de", "en")) == PAIRS[3:5]
    assert not list(folder.glob("*.partial"))


_TWO_PROCESSES = """
import os, sys, time
from xljax.data import tfds
assert "tensorflow_datasets" not in sys.modules

sys.path.insert(0, sys.argv[2])
import tensorflow_datasets.core
write_split = tfds._write_split
tfds._write_split = lambda *arguments: (os.write(1, b"export "), time.sleep(0.5), write_split(*arguments))
child = os.fork()
os.write(1, b"%d " % len((tfds.corpus_folder(sys.argv[1], "ja-vi") / "train.vi").read_bytes().splitlines()))
os.wait() if child else os._exit(0)
"""


def test_two_processes_share_one_export_and_never_import_tensorflow(data_dir):
    sets.prepare_talks(data_dir, {"train": TALKS})
    # Whoever prepared the data may well have TensorFlow, so one is there to be imported.
    (data_dir / "tensorflow.py").write_text("import os; os.write(1, b'tensorflow ')")
    command = [sys.executable, "-c", _TWO_PROCESSES, TED, data_dir]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout.split() == ["export", "40", "40"], result.stderr


def test_a_set_that_is_not_prepared(data_dir):
    assert "`tfds build ted_multi_translate --file_format=array_record`" in refusal(corpus_folder, f"{TED}/plain_text")
    prepare_wmt(data_dir)
    message = refusal(corpus_folder, "tfds:wmt14_translate/fr-en")
    assert "`tfds build wmt14_translate/fr-en --file_format=array_record`" in message
    assert str(data_dir) in message and message.endswith("de-en")
    for spec in ("tfds:", "tfds:huggingface:wmt14", "tfds:opus/..", "tfds:opus/law/0.1.0"):
        assert "NAME/CONFIG" in refusal(corpus_folder, spec)


@pytest.mark.parametrize("fault", ["tfrecord", "bad info", "short shard", "no shard"])
def test_a_set_that_must_be_prepared_again(data_dir, fault):
    folder = prepare_wmt(data_dir)
    info, shard = folder / "dataset_info.json", next(folder.glob("*-train.*"))
    if fault == "tfrecord":
        info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": "tfrecord"}))
    elif fault == "bad info":
        info.write_text("{")
    elif fault == "short shard":
        os.truncate(shard, 100)
    else:
        shard.unlink()
    message = refusal(corpus_folder, WMT)
    assert message.endswith(f"remove {folder} and run `tfds build wmt14_translate/de-en --file_format=array_record`")
    assert ("prepared as tfrecord" in message) == (fault == "tfrecord")


def test_languages_that_a_set_lacks(data_dir):
    sets.prepare_talks(data_dir, {"train": TALKS})
    assert "name directions" in refusal(corpus_folder, TED)
    assert "pt_br, vi" in refusal(corpus_folder, TED, "ja-km")
    assert "no direction" in refusal(corpus_folder, TED, "calv-en")
    assert "no training rows for ja-fr" in refusal(corpus_folder, TED, "ja-fr")
    assert "pt_br, vi" in refusal(mono_file, TED, "km")
    assert "no training text in fr" in refusal(mono_file, TED, "fr")


def test_a_set_without_text(data_dir):
    labels = features.FeaturesDict({"label": features.ClassLabel(num_classes=2)})
    sets.prepare(data_dir, "digits", labels, {"train": [(0, {"label": 1})]})
    assert "no translations" in refusal(corpus_folder, "tfds:digits")
    assert "no train split of text" in refusal(mono_file, "tfds:digits", "en")


def test_without_the_extra(data_dir, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    assert "pip install 'xljax[tfds]'" in refusal(corpus_folder, WMT)
