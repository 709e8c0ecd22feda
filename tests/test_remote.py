"""Corpora and run folders that aren't local folders. Every `gs://` here is a store in memory."""

import json
import threading

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from helpers import lines_of, metrics, train
from reference.tfds_sets import prepare_ted

from xljax import InputError, Translator
from xljax.experiments.config import load_config
from xljax.experiments.run import checked
from xljax.runtime import mirror
from xljax.runtime.files import write_bytes
from xljax.runtime.profiling import profiled
from xljax.runtime.remote import input_path
from xljax.runtime.run_folder import claim
from xljax.runtime.workspace import publish, workspace


class Bucket(MemoryFileSystem):
    """Its paths have no leading slash, as in Cloud Storage."""

    def find(self, path, **options):
        return [name.lstrip("/") for name in super().find(path, **options)]


@pytest.fixture
def bucket(monkeypatch):
    files, usual = Bucket(global_store=False, skip_instance_cache=True), fsspec.filesystem
    monkeypatch.setattr(fsspec, "filesystem", lambda name, **options: files if name == "gs" else usual(name, **options))
    monkeypatch.setattr(mirror, "_BEAT_SECONDS", 0.05)
    return files


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def test_a_remote_corpus_and_run_folder_give_the_result_of_local_ones(trained, corpus, bucket, tmp_path):
    bucket.pipe({f"b/my corpus/{path.name}": path.read_bytes() for path in corpus.iterdir()})
    # Orbax would take a gs:// folder to the real service.
    url = f"file://{tmp_path}/run"
    with profiled():
        assert train(url, "gs://b/my corpus/") == results_of(trained) == results_of(tmp_path / "run")
    assert metrics(tmp_path / "run") == metrics(trained) and (tmp_path / "run/checkpoints/100").is_dir()
    assert any((tmp_path / "run").glob("tensorboard/plugins/profile/*/*.xplane.pb"))
    logged = json.loads(lines_of(tmp_path / "run/metrics.jsonl")[0])
    assert logged["train/tokens_per_second"] > 0 and 0 < logged["train/mfu"] < 1
    translations = Translator.load(url).translate(lines_of(corpus / "test.ja"), to="vi")
    assert translations == lines_of(trained / "hypotheses/test.ja-vi")
    with pytest.raises(InputError, match=f"^{url} was started with another config: seed"):
        train(url, "gs://b/my corpus", {"seed": 1})


def test_a_tfds_set_trains_to_the_result_of_the_same_text_in_files(trained, corpus, tmp_path, monkeypatch):
    prepare_ted(tmp_path / "sets", corpus, ["ja", "vi", "en"])
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "sets"))
    assert train(tmp_path / "run", "tfds:ted_multi_translate") == results_of(trained)
    assert (tmp_path / "run/model.safetensors").read_bytes() == (trained / "model.safetensors").read_bytes()


def test_the_papers_fused_preset_names_ted_and_says_how_to_get_it(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "sets"))
    assert checked(load_config("bert_fused:paper")).data.extra == "tfds:ted_multi_translate:ja-en"
    with pytest.raises(InputError, match="tfds build ted_multi_translate"):
        train(tmp_path / "run", corpus, config="bert_fused:paper")


def test_a_copy_follows_its_source(bucket):
    bucket.pipe({"b/c/train.en": b"old", "b/c/train.en.gz": b"gone", "b/c/runs/large": b"unread"})
    assert {path.name for path in input_path("gs://b/c").glob("[!.]*")} == {"train.en", "train.en.gz"}
    bucket.rm_file("b/c/train.en.gz")
    bucket.pipe_file("b/c/train.en", b"newer")
    assert input_path("gs://b/c/train.en").read_bytes() == b"newer"
    assert [path.name for path in input_path("gs://b/c").glob("[!.]*")] == ["train.en"]


@pytest.mark.parametrize(
    ("url", "message"), [("gs://b/none", "no such file"), ("s3://b/c", "gs://BUCKET"), ("gs://b/../c", "gs://BUCKET")]
)
def test_a_wrong_url_is_refused(bucket, url, message):
    with pytest.raises(InputError, match=message):
        input_path(url)


def test_changes_reach_the_remote_folder_and_come_back(bucket):
    with pytest.raises(KeyboardInterrupt), workspace("gs://b/run", claim) as folder:
        write_bytes(folder / "stage/old", b"1")
        publish()
        assert bucket.cat_file("b/run/stage/old") == b"1"
        (folder / "stage/old").rename(folder / "stage/new")
        raise KeyboardInterrupt
    assert bucket.find("b") == ["b/run/run.json", "b/run/stage/new"]
    with workspace("gs://b/run", claim) as again:
        assert again != folder and (again / "stage/new").read_bytes() == b"1"


def test_a_remote_folder_has_one_job_and_is_never_someone_elses(bucket):
    def enter():
        with workspace("gs://b/run", claim):
            pass

    def refused():
        with pytest.raises(InputError, match="another process is training in gs://b/run"):
            enter()
        seen.append(True)

    with workspace("gs://b/run", claim):
        seen, other = [], threading.Thread(target=refused)
        other.start()
        other.join()
    assert seen
    bucket.pipe_file("b/run/.lease", b"of a job that was killed")
    enter()
    bucket.pipe_file("b/thesis/chapter.txt", b"mine")
    with pytest.raises(InputError, match="holds files but no run"), workspace("gs://b/thesis", claim):
        pass
    assert bucket.find("b/thesis") == ["b/thesis/chapter.txt"]


def test_a_job_whose_lease_was_taken_writes_no_more(bucket):
    with pytest.raises(InputError, match="taken over"), workspace("gs://b/run", claim) as folder:
        for _ in range(4):
            bucket.pipe_file("b/run/.lease", b"another")
            threading.Event().wait(0.04)
        write_bytes(folder / "late", b"")
    assert not bucket.exists("b/run/late") and bucket.cat_file("b/run/.lease") == b"another"
