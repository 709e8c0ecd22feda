import json
import shutil
from itertools import groupby
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import TINY, lines_of, metrics, start, train, write_corpus, xljax
from reference import recurrent

from xljax import InputError, Translator
from xljax.cli.grid import grid_lines
from xljax.data.batch import Example
from xljax.data.demo import write_demo
from xljax.data.symbols import EOS, SEPARATOR
from xljax.evaluation.scores import score
from xljax.experiments.config import load_config
from xljax.experiments.evaluate import evaluate
from xljax.experiments.grid import run_grid
from xljax.experiments.run import run
from xljax.serving.neural import NeuralEngine
from xljax.serving.saved_model import SavedModel

KEYS = {"data.directions": "ja-en", "data.segmentations": 1, "train.eval_every": 100, "train.select": "loss"}
TWO_TO_TWO = {"context.sentences": 2, "context.encoder": "single", "context.form": "2-to-2"}


@pytest.fixture(scope="module")
def pronouns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pronouns")
    write_demo(folder, train=600, held_out=40, mono=0, pronouns=True)
    return folder


@pytest.fixture(scope="module")
def aware(pronouns, tmp_path_factory):
    """Too short to be any good, so that whatever it reads sways what it writes."""
    folder = tmp_path_factory.mktemp("aware")
    train(folder, pronouns, KEYS | {"context.sentences": 2, "context.encoder": "gate"}, "context")
    return folder


@pytest.fixture(scope="module")
def documents(pronouns):
    pairs = zip(lines_of(pronouns / "test.docids"), lines_of(pronouns / "test.ja"), strict=True)
    return [[line for _, line in group] for _, group in groupby(pairs, lambda pair: pair[0])]


def joined(documents):
    return [line for document in documents for line in document]


def test_changing_one_document_changes_no_other(aware, documents):
    translator = Translator.load(aware)
    before = translator.translate(documents)
    after = translator.translate([documents[0], documents[1][::-1], [], *documents[2:]])
    assert len(documents) > 2 and [after[0], *after[3:]] == [before[0], *before[2:]] and after[2] == []
    assert after[1] != before[1][::-1]
    assert translator.translate(joined(documents)) != joined(before)
    assert translator.translate(joined([*lines, ""] for lines in documents)) == joined([*lines, ""] for lines in before)


def test_the_command_keeps_context_between_reads_and_takes_docids(aware, pronouns, documents):
    expected = lines_of(aware / "hypotheses/test.ja-en")
    assert joined(Translator.load(aware).translate(documents)) == expected
    with start("translate", aware) as process:
        for line, translation in zip(documents[0], expected, strict=False):
            process.stdin.write(f"{line}\n".encode())
            process.stdin.flush()
            assert process.stdout.readline().decode() == f"{translation}\n"
    arguments, text = ("translate", aware, "--docids", pronouns / "test.docids"), (pronouns / "test.ja").read_bytes()
    assert xljax(*arguments, stdin=text)[1].splitlines() == expected
    status, out, error = xljax(*arguments, stdin=text + b"one more\n")
    assert (status, out) == (2, "") and f"{len(expected)} lines but standard input has {len(expected) + 1}" in error


def test_a_run_reports_a_wrong_context_pronouns_and_attention(aware, pronouns):
    results = json.loads((aware / "results.json").read_text())
    systems = [lines_of(aware / "hypotheses" / name) for name in ("test.ja-en", "test.ja-en.wrong-context")]
    assert systems[0] != systems[1]
    assert results["test"]["ja-en"]["wrong_context"] == score(systems, lines_of(pronouns / "test.en"), "en")[1]
    distances = lines_of(pronouns / "test.antecedents")
    kinds = results["contrastive"]["ja-en"]["test"]["kinds"]
    assert {kind: part["items"] for kind, part in kinds.items()} == {f"{d} back": distances.count(d) for d in "123"}
    labels = list(ElementTree.parse(aware / "attention/test.ja-en.svg").getroot().itertext())
    assert labels.count("@concat@") == 2

    again = evaluate(Translator.load(aware), pronouns, [pronouns / "contrastive.ja-en"])
    assert again["test"]["ja-en"].items() <= results["test"]["ja-en"].items()
    assert again["contrastive"]["ja-en"]["contrastive"] == results["contrastive"]["ja-en"]["test"]


def test_attention_sums_to_one_over_the_sentence_and_over_the_context(aware, documents):
    engine = NeuralEngine.load(aware)
    attention = engine.attention("en", documents[0][:3])
    for panel in (attention.context, attention.sentence):
        assert panel.weights.shape == (len(attention.output), len(panel.pieces))
        np.testing.assert_allclose(panel.weights.sum(axis=1), 1, atol=1e-5)
    assert engine.attention("en", documents[0][:1]).context.pieces == []


@pytest.mark.slow
def test_a_warm_start_from_a_sentence_level_run_loses_nothing(trained, corpus, tmp_path):
    keys = {"train.init_from": trained, "train.steps": 1, "train.learning_rate": 1e-12, "train.select": "loss"}
    train(tmp_path, corpus, keys | {"data.directions": "ja-vi", "context.encoder": "hierarchical"}, "context")
    assert lines_of(tmp_path / "hypotheses/test.ja-vi") == lines_of(trained / "hypotheses/test.ja-vi")


def test_a_run_saved_without_the_context_keys_opens_as_sentence_level(trained, corpus, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    card, config = (json.loads((folder / name).read_text()) for name in ("model.json", "config.json"))
    for fields in (card, config["requested"], config["resolved"]):
        del fields["context"]
    (folder / "model.json").write_text(json.dumps(card))
    (folder / "config.json").write_text(json.dumps(config))
    translations = Translator.load(folder).translate(lines_of(corpus / "test.ja"), to="vi")
    assert translations == lines_of(trained / "hypotheses/test.ja-vi") and train(folder, corpus)["test"]
    with pytest.raises(InputError, match=r"context\.sentences \(was 0, now 1\)"):
        train(folder, corpus, {"context.sentences": 1})


@pytest.fixture(scope="module")
def paper(pronouns, tmp_path_factory):
    """The paper's recipe on so few pairs that it soon overfits, with no docids and no dev set."""
    files = {f"train.{code}": lines_of(pronouns / f"train.{code}")[:120] for code in ("ja", "en")}
    folder = tmp_path_factory.mktemp("paper")
    keys = {"data.dir": write_corpus(folder / "corpus", files), "data.directions": "ja-en", "model.width": 32}
    keys |= {"data.vocabulary": 400, "train.batch_tokens": 128, "train.learning_rate": 0.03, "model.dropout": 0}
    status, _, log = xljax(
        "train", "--config=context:paper", f"--workdir={folder / 'run'}",
        *(f"--config.{key}={value}" for key, value in (keys | TWO_TO_TWO).items()),
    )  # fmt: skip
    assert status == 0, log
    return folder / "run", log


@pytest.mark.slow
def test_the_papers_schedule_stops_at_the_fifth_halving_and_keeps_the_best(paper):
    folder, log = paper
    rows = [row for row in metrics(folder) if "dev/loss" in row]
    steps, losses = np.array([[row["step"], row["dev/loss"]] for row in rows]).T
    setbacks = losses[1:] >= np.minimum.accumulate(losses)[:-1]
    assert setbacks.sum() == log.count("halved") == 5 and setbacks[-1]
    assert json.loads((folder / "results.json").read_text())["training"]["best_step"] == steps[losses.argmin()]
    assert "read as one document" in log


@pytest.mark.slow
def test_a_two_to_two_output_without_its_parts_is_translated_again_alone(paper, documents):
    def translated(garble):
        class Garbling(NeuralEngine):
            def _search(self, target, beam, count, examples, earlier_too):
                outputs = super()._search(target, beam, count, examples, earlier_too)
                return [[(garble(ids), score)] for ((ids, score),) in outputs] if earlier_too else outputs

        return Translator(Garbling.load(paper[0])).translate(documents[0])

    no_separator, no_text = translated(lambda ids: ids[ids != SEPARATOR]), translated(lambda _: np.r_[SEPARATOR, EOS])
    assert all(no_separator) and no_separator[1:] == no_text[1:]
    assert set(translated(lambda _: np.r_[100, SEPARATOR, 101, SEPARATOR, 102, EOS])[2:]) == {
        SavedModel.load(paper[0]).tokenizer.decode([102])
    }


@pytest.mark.slow
def test_scoring_forces_the_earlier_translation_and_counts_only_the_last(paper, aware, documents):
    saved, pairs = (
        SavedModel.load(paper[0]),
        [(documents[0][:2], [text, "Brow fack."]) for text in ("Wow.", "Pack bun!")],
    )
    expected = []
    for sources, targets in pairs:
        (earlier, source), (forced, target) = saved.tokenizer.encode(sources), saved.tokenizer.encode(targets)
        source = np.r_[saved.tokenizer.tag("en"), earlier[:-1], SEPARATOR, source]
        example = Example(source, np.r_[forced[:-1], SEPARATOR, target])
        logits = recurrent.logits(saved.params, "none", example)[-len(target) :, : len(saved.allowed["en"])]
        expected.append(
            np.log([recurrent.softmax(row)[piece] for row, piece in zip(logits, target, strict=True)]).sum()
        )
    assert Translator.load(paper[0]).score(pairs) == pytest.approx(expected, abs=1e-3)
    assert np.ptp(Translator.load(aware).score(pairs)) < 1e-4


def test_changed_boundaries_and_impossible_pairings_are_refused(aware, pronouns, tmp_path):
    for keys, message in (({"model.style": "lstm"}, "only with a Transformer"), (TWO_TO_TWO, "source of one sentence")):
        with pytest.raises(InputError, match=message):
            run(load_config("bert_fused", keys), tmp_path / "fused")
    folder = shutil.copytree(aware, tmp_path / "run")
    (folder / "results.json").unlink()
    ids = (pronouns / "dev.docids").read_bytes()
    try:
        (pronouns / "dev.docids").write_bytes(b"x" + ids)
        with pytest.raises(InputError, match="division into documents has changed"):
            train(folder, pronouns, KEYS | {"context.sentences": 2, "context.encoder": "gate"}, "context")
    finally:
        (pronouns / "dev.docids").write_bytes(ids)


@pytest.mark.slow
def test_a_grid_compares_systems_over_seeds_and_resumes(corpus, tmp_path):
    shared = TINY | {"data.dir": corpus, "data.directions": "ja-vi", "train.select": "loss"}
    with pytest.raises(InputError, match="must be one of"):
        run_grid("multilingual", tmp_path, {"model.style": ["modern", "other"]}, shared=shared)
    assert not list(tmp_path.iterdir())

    options = {"shared": shared, "baseline": {"train.steps": 1}}
    run_grid("multilingual", tmp_path, {"train.steps": [300]}, **options)
    model = tmp_path / "train.steps=300/seed-0/model.safetensors"
    written = model.stat().st_mtime_ns
    summary = run_grid("multilingual", tmp_path, {"train.steps": [300]}, **options, seeds=2)
    assert model.stat().st_mtime_ns == written
    untrained, trained = (system["figures"]["test ja-vi bleu"] for system in summary["systems"])
    runs = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*=300/*/results.json"))]
    assert (
        trained["values"] == [results["test"]["ja-vi"]["bleu"] for results in runs] and len(set(trained["values"])) == 2
    )
    assert untrained["p_value"] is None and trained["p_value"] < 0.05
    assert f"{trained['mean']:.2f} ± {np.std(trained['values'], ddof=1):.2f}*" in list(grid_lines(summary))[3]

    (tmp_path / "train.steps=300").rename(tmp_path / "default")
    seeds_alone = run_grid("multilingual", tmp_path, {}, shared=shared | {"train.steps": 300}, baseline={}, seeds=2)
    assert f"{trained['mean']:.2f} ± " in list(grid_lines(seeds_alone))[1]
