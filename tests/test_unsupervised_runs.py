import json
import shutil

import numpy as np
import pytest
from helpers import lines_of, metrics, train, write_corpus, xljax

from xljax import InputError, SharedSpace, Translator
from xljax.cli.results import run_lines
from xljax.data.demo import demo_corpus
from xljax.data.symbols import FIRST_WORD
from xljax.embeddings import Vectors, write_vectors
from xljax.errors import CollapsedError
from xljax.experiments.config import SavedConfig, load_config
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.nmt import fitting
from xljax.experiments.nmt.mono_text import mono_parts, with_mono
from xljax.experiments.run import checked, run
from xljax.experiments.sources import gather
from xljax.serving.saved_model import SavedModel

pytestmark = pytest.mark.usefixtures("optimised")

SMALL = {"model.width": 64, "model.encoder_layers": 1, "model.decoder_layers": 1, "mono.shapes": 1}
DEFAULT = SMALL | {"phrase.rounds": 0, "train.steps": 400, "train.batch_tokens": 512, "train.eval_every": 200}
DEFAULT |= {"eval.latent": "0,best"}
PAPER = SMALL | {"model.dropout": 0.1, "train.steps": 200, "train.eval_every": 100, "train.learning_rate": 0.005}
PAPER |= {"mapping.algorithm": "none", "eval.latent": "best", "decode.beam": 2}


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unmt")
    return folder, run(load_config("unmt", DEFAULT), folder)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The keys for en and vi. The demo's en and fr are so alike in order that word for word passes BLEU 80."""
    folder, keys = tmp_path_factory.mktemp("vectors"), {"data.directions": "en-vi"}
    run(load_config("mapping", keys), folder)
    return PAPER | keys | {"embed.vectors": ",".join(f"{folder}/vectors/{name}.vec:{name}" for name in ("en", "vi"))}


@pytest.mark.slow
def test_the_default_translates_the_demo(default):
    folder, results = default
    assert results["test"].keys() == results["baseline"]["test"].keys() == {"en-fr", "fr-en"}
    assert all(scores["bleu"] >= 80 for scores in results["test"].values())
    before, after = results["latent"]["en-fr"].values()
    assert after["nearest_is_translation_centred"] > 3 * before["nearest_is_translation_centred"]
    assert (folder / "latent" / "en-fr.0.svg").exists() and SharedSpace.load(folder).is_aligned()
    assert any(line.startswith("latent en-fr") for line in run_lines(results, "run"))
    evaluations = {row["round_trip/bleu"]: row["step"] for row in metrics(folder)[::-1] if "round_trip/bleu" in row}
    assert results["training"]["best_step"] == evaluations[max(evaluations)]


@pytest.mark.slow
def test_a_model_that_only_copies_is_never_kept_and_dev_changes_nothing(default, tmp_path, monkeypatch):
    for stage in ("start", "pseudo"):
        shutil.copytree(default[0] / stage, tmp_path / "run" / stage, ignore=shutil.ignore_patterns("config.json"))
    shutil.copy(default[0] / "run.json", tmp_path / "run")
    corpus = tmp_path / "corpus"
    shutil.copytree(demo_corpus(), corpus, ignore=lambda _, names: [name for name in names if "mono" not in name])
    monkeypatch.setattr(fitting, "judged", lambda trips, params: (None, {}))
    with pytest.raises(CollapsedError, match="copied its input"):
        run(load_config("unmt", DEFAULT | {"data.dir": corpus, "data.directions": "en-fr"}), tmp_path / "run")
    assert not (tmp_path / "run" / "model.safetensors").exists()
    losses = ([row for row in metrics(folder) if "train/loss" in row] for folder in (default[0], tmp_path / "run"))
    assert next(losses) == next(losses)


@pytest.mark.slow
def test_the_papers_method_translates_the_demo(paper, tmp_path):
    results = run(load_config("unmt:paper", paper), tmp_path / "run")
    assert all(results["test"][direction]["bleu"] >= 80 for direction in ("en-vi", "vi-en"))

    model, vectors = SavedModel.load(tmp_path / "run"), SharedSpace.load(tmp_path / "run").vectors["vi"]
    mapped = np.stack([vectors[word] for word in model.tokenizer.of("vi").words])
    frozen = model.params["vectors"][model.card.architecture["languages"].index("vi"), FIRST_WORD:]
    np.testing.assert_allclose(frozen[: len(mapped)], mapped / np.linalg.norm(mapped, axis=1)[:, None], atol=1e-6)

    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    lines = [*lines_of(demo_corpus() / "test.vi")[:20], "", "Unheard-of 猫 <rare>"]
    status, out, _ = xljax("translate", moved, "--from", "vi", stdin="\n".join(lines).encode())
    assert status == 0 and out.split("\n")[:21] == [*lines_of(moved / "hypotheses" / "test.vi-en")[:20], ""]
    assert out.count("\n") == 22 and "<" not in out
    with pytest.raises(InputError, match="vocabulary of words"):
        run(load_config("multilingual", {"train.init_from": moved}), tmp_path / "child")


@pytest.mark.slow
def test_the_papers_method_fails_without_back_translation(paper, tmp_path):
    results = run(load_config("unmt:paper", paper | {"mono.objectives": "denoise"}), tmp_path)
    assert all(results["test"][direction]["bleu"] < 80 for direction in ("en-vi", "vi-en"))


@pytest.mark.slow
def test_a_fused_model_with_context_back_translates_and_resumes_exactly(corpus, tiny_bert, tmp_path, monkeypatch):
    keys = {"data.use": "both", "data.directions": "ja-vi", "bert.name": tiny_bert, "bert.layer": 1}
    keys |= {"context.sentences": 1, "context.encoder": "concat", "train.select": "loss", "mono.start": 0.1}
    results = train(tmp_path / "whole", corpus, keys, "bert_fused")
    assert results["data"]["train"].keys() == {"ja-vi", "ja-vi reversed"} and results["data"]["mono"]["ja-vi"]["lines"]
    assert Translator.load(tmp_path / "whole").targets == ["vi"]

    def advance_until_70(loop, advance=fitting.Loop._advance):
        if loop.record.step == 70:
            raise KeyboardInterrupt
        advance(loop)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting.Loop, "_advance", advance_until_70)
        train(tmp_path / "broken", corpus, keys, "bert_fused")
    train(tmp_path / "broken", corpus, keys, "bert_fused")
    assert metrics(tmp_path / "broken") == metrics(tmp_path / "whole")


@pytest.mark.parametrize(
    ("config", "keys", "message"),
    [
        ("unmt", {"data.use": "both"}, "use multilingual"),
        ("unmt", {"train.select": "bleu"}, "round_trip"),
        ("unmt", {"eval.latent": "early"}, "write steps"),
        ("unmt", {"mono.objectives": "denoise"}, "teach the model to copy"),
        ("unmt", {"mono.objectives": "translate"}, "one or both"),
        ("unmt", {"phrase.pseudo_sentences": 0}, "above 0"),
        ("unmt", {"embed.vectors": "en.vec"}, "FILE:LANG"),
        ("unmt:paper", {"data.directions": "en-fr,en-de"}, "two languages"),
        ("multilingual", {"data.use": "mono"}, "use unmt"),
        ("multilingual", {"data.use": "parallel", "data.mono": "a:vi"}, "data.use=both"),
        ("multilingual", {"data.directions": "ja-vi", "data.mono": "a:ja"}, "only a target's text"),
        ("multilingual", {"data.directions": "ja-vi", "data.mono": "missing:vi"}, "missing"),
        ("mapping", {"mapping.algorithm": "none"}, "embed.vectors"),
    ],
)
def test_a_mistake_is_refused_before_any_training(tmp_path, config, keys, message):
    with pytest.raises(InputError, match=message):
        run(load_config(config, keys), tmp_path)


def test_monolingual_text_is_read_only_when_asked_for_and_counts_as_seen(corpus, tmp_path):
    def sources(keys):
        config = checked(load_config("multilingual", {"data.dir": corpus, "data.directions": "ja-vi"} | keys))
        return with_mono(config, gather(config))

    references = lines_of(corpus / "test.vi")
    more = write_corpus(tmp_path, {"more": [line.replace(".", " .") for line in references * 3]}) / "more"
    plain, both = sources({}), sources({"data.mono": f"{more}:VI"})
    assert not plain.mono and [part.name for part in both.train] == ["ja-vi", "ja-vi reversed"]
    assert list(both.mono[0].target) == lines_of(corpus / "mono.vi") + references * 3
    assert plain.fingerprint != both.fingerprint

    verbatim = sources({"data.mono": f"{corpus}/test.vi:vi"})
    assert plain.seen_in_training(plain.test[0]) < verbatim.seen_in_training(plain.test[0]) == len(references)


def test_held_out_lines_and_their_repeats_are_not_trained_on(corpus, tmp_path):
    lines = [f"line {number % 150}" for number in range(300)] + [""]
    (direction,) = gather(load_config("multilingual", {"data.dir": corpus, "data.directions": "ja-en"})).directions
    (learnt,), (held,) = mono_parts({"en": [write_corpus(tmp_path, {"a": lines}) / "a"]}, [direction], holds_out=True)
    learnt, held = (set(part.read(iter(lines))) for part in (learnt, held))
    assert held and not learnt & held and learnt | held == set(lines) - {""}


def test_given_vectors_serve_the_texts_words_in_any_case(tmp_path):
    text = write_corpus(tmp_path / "text", {"mono.en": ["The cat saw Paris", "the the cat"], "mono.fr": ["le chat"]})
    rows = np.eye(5, dtype=np.float32)
    write_vectors(tmp_path / "en.vec", Vectors(["dog", "Cat", "Paris", "cat", "the"], rows))
    write_vectors(tmp_path / "fr.vec", Vectors(["chat", "le"], rows[:2]))

    def embedding(english):
        keys = {"data.dir": text, "embed.vectors": f"{tmp_path / english}:en,{tmp_path}/fr.vec:fr"}
        config = checked(load_config("mapping", keys))
        return Embedding(config, tmp_path / "run", SavedConfig(tmp_path / "run", config))

    found = embedding("en.vec").vocabularies["en"]
    assert found.words == ["the", "cat", "paris"] and found.matrix.argmax(axis=1).tolist() == [4, 3, 2]
    with pytest.raises(InputError, match="only 0% of the en text"):
        embedding("fr.vec")


def test_a_run_saved_before_monolingual_keys_existed_is_taken_for_parallel(trained, corpus, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    saved = json.loads((folder / "config.json").read_text())
    for config in (saved["requested"], saved["resolved"]):
        del config["mono"], config["data"]["use"], config["data"]["mono"], config["eval"]["latent"]
    (folder / "config.json").write_text(json.dumps(saved))
    assert train(folder, corpus)["test"]
    with pytest.raises(InputError, match=r"data\.use \(was 'parallel'"):
        train(folder, corpus, {"data.use": "both"})
