import json
import shutil

import pytest
from helpers import lines_of, metrics, write_corpus, xljax

from xljax import InputError, Translator
from xljax.cli.results import run_lines
from xljax.data.demo import write_demo
from xljax.experiments.config import load_config
from xljax.experiments.pbsmt.rounds import Rounds
from xljax.experiments.run import run

pytestmark = pytest.mark.usefixtures("optimised")

SUPERVISED = {"data.use": "parallel", "data.directions": "ja-en,en-ja,fr-en", "phrase.tuning": 2}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    write_demo(folder, train=600, held_out=40, mono=4000)
    return folder


@pytest.fixture(scope="module")
def supervised(texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("supervised")
    return folder, run(load_config("pbsmt", SUPERVISED | {"data.dir": texts}), folder)


def unsupervised_keys(texts):
    vectors = {
        "train.steps": 300,
        "embed.dim": 24,
        "mapping.refine_steps": 5,
        "mapping.dictionary": texts / "lexicon.fr-en",
    }
    return vectors | {"data.dir": texts, "data.directions": "en-fr", "phrase.rounds": 2, "phrase.tuning": 1}


@pytest.fixture(scope="module")
def unsupervised(texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unsupervised")
    return folder, run(load_config("pbsmt", unsupervised_keys(texts)), folder)


def with_vectors(finished, folder):
    """A run folder in which embedding and mapping are done."""
    shutil.copytree(finished, folder, ignore=shutil.ignore_patterns("phrases", "rounds", "results.json", "config.json"))
    return folder


def models(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("phrases/*/*")}


def test_parallel_text_gives_a_translator(supervised, texts, tmp_path):
    folder, results = supervised
    assert results["test"]["fr-en"]["bleu"] > 70 and results["test"]["ja-en"]["bleu"] > 12
    assert results["baseline"]["test"].keys() == results["test"].keys() and results["supervision"] == "supervised"
    assert len({path.stat().st_mode for path in folder.glob("phrases/*/*")}) == 1
    shutil.copytree(folder, tmp_path / "moved", ignore=shutil.ignore_patterns("data"))
    status, out, _ = xljax("translate", tmp_path / "moved", "--from", "JA", stdin=(texts / "test.ja").read_bytes())
    assert (status, out) == (0, (folder / "hypotheses/test.ja-en").read_text())


def test_unknown_words_are_copied_as_they_are_written(supervised, texts):
    translator, line = Translator.load(supervised[0]), lines_of(texts / "test.fr")[0]
    odd = [
        "",
        " \t",
        "McZürich",
        "😀 Ωμέγα",
        "https://example.org/a_b?c=1",
        "<unk> </s> |||",
        "a\u2028b\rc",
        f"{line} QWERTY",
    ]
    outputs = translator.translate(odd, source="fr")
    assert outputs[:-2] == ["", "", *odd[2:-2]] and outputs[-2] == "a b c"
    assert "QWERTY" in outputs[-1] and outputs[-1][0].isupper()


def test_a_long_line_is_split_and_a_batch_changes_nothing(supervised, texts):
    translator, lines = Translator.load(supervised[0]), lines_of(texts / "test.en")[:8]
    alone = [translator.translate([line], to="ja", beam=3)[0] for line in lines]
    assert translator.translate([*lines, " ".join(lines * 100)], to="ja", beam=3) == [*alone, "".join(alone * 100)]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"to": "en"}, "--from"), ({"source": "fr", "to": "ja"}, "fr-en"), ({"to": "ja", "beam": 0}, "1 to 1000")],
)
def test_a_choice_that_the_model_lacks_is_refused(supervised, options, message):
    with pytest.raises(InputError, match=message):
        Translator.load(supervised[0]).translate([], **options)


def test_an_exported_language_model_can_be_given_back(supervised, texts, tmp_path):
    folder, _ = supervised
    assert xljax("export", folder, tmp_path / "out", "--from", "fr")[0] == 0
    assert xljax("export", folder, tmp_path / "out", "--from", "ja")[0] == 2
    assert "path=phrase-table" in (tmp_path / "out/moses.ini").read_text()
    keys = SUPERVISED | {"data.dir": texts, "data.directions": "fr-en", "phrase.tuning": 0, "lm.order": 1}
    run(load_config("pbsmt", keys | {"lm.files": f"{tmp_path / 'out/lm.arpa'}:en"}), tmp_path / "run")
    assert lines_of(tmp_path / "run/hypotheses/test.fr-en") == lines_of(folder / "hypotheses/untuned/test.fr-en")
    with pytest.raises(InputError, match="lacks most of the fr text's words"):
        run(load_config("pbsmt", keys | {"lm.files": f"{tmp_path / 'out/lm.arpa'}:fr"}), tmp_path / "other")


def test_fifty_pairs_with_monolingual_text_and_another_corpus(texts, tmp_path):
    english, french = (lines_of(texts / f"train.{language}") for language in ("en", "fr"))
    files = {"train.en": [*english[:50], "", "a " * 101], "train.fr": [*french[:50], "b", "b"], "mono.fr": ["Zut zut."]}
    write_corpus(tmp_path / "extra", {"train.en": english[50:60], "train.fr": french[50:60]})
    keys = {"data.dir": write_corpus(tmp_path / "main", files), "data.directions": "en-fr", "data.use": "both"}
    keys |= {"data.extra": f"{tmp_path / 'extra'}:fr-en", "train.minutes": 0.001}
    results = run(load_config("pbsmt", keys), tmp_path / "run")
    assert results["data"]["train"]["en-fr"] == {"pairs": 58, "empty": 1, "too_long": 1}
    assert results["dev"]["en-fr"]["lines"] == results["data"]["held_out_as_dev"] == 2
    assert "zut" in json.loads((tmp_path / "run/phrases/fr/words.json").read_text())["words"]


def test_rounds_improve_on_the_first_table(unsupervised, texts):
    folder, results = unsupervised
    for direction in ("en-fr", "fr-en"):
        assert results["test"][direction]["bleu"] > results["baseline"]["test"][direction]["bleu"]
    logged = [row["dev/en-fr/bleu"] for row in metrics(folder / "rounds/en-fr")]
    assert logged == [stage["dev"]["en-fr"]["bleu"] for stage in results["rounds"]] and len(logged) == 3
    assert results["supervision"] == "weakly supervised" and "round 2 dev" in "\n".join(run_lines(results, "run"))
    assert Translator.load(folder).translate(lines_of(texts / "test.en")) == lines_of(folder / "hypotheses/test.en-fr")


def test_a_stopped_run_resumes_to_the_same_model_and_parallel_text_steers_nothing(
    unsupervised, texts, tmp_path, monkeypatch
):
    mono = write_corpus(tmp_path / "mono", {f"mono.{name}": lines_of(texts / f"mono.{name}") for name in ("en", "fr")})
    config = load_config("pbsmt", unsupervised_keys(texts) | {"data.dir": mono})
    folder, whole_round, started = with_vectors(unsupervised[0], tmp_path / "run"), Rounds._round, []

    def failing_once(self, number, *systems):
        started.append(number)
        if started == [1, 2]:
            raise KeyboardInterrupt
        return whole_round(self, number, *systems)

    monkeypatch.setattr(Rounds, "_round", failing_once)
    with pytest.raises(KeyboardInterrupt):
        run(config, folder)
    with pytest.raises(InputError, match="no finished phrase-based model"):
        Translator.load(folder)
    results = run(config, folder)
    assert started == [1, 2, 2] and models(folder) == models(unsupervised[0])
    assert results["test"] == {} and "xljax translate" in "\n".join(run_lines(results, "run"))


def test_the_papers_rounds(unsupervised, texts, tmp_path):
    keys = unsupervised_keys(texts) | {"phrase.rounds": 1, "phrase.tuning": 0, "phrase.beam": 10, "decode.beam": 10}
    results = run(load_config("pbsmt:paper", keys), with_vectors(unsupervised[0], tmp_path / "run"))
    assert all(results["test"][name]["bleu"] > scores["bleu"] for name, scores in results["baseline"]["test"].items())


@pytest.mark.slow
def test_pseudo_corpus_variants_share_their_stages_and_seeds_are_compared(unsupervised, texts, tmp_path, caplog):
    keys = unsupervised_keys(texts) | {"pseudo.augment": "both,FR", "pseudo.seeds": 2}
    folder = with_vectors(unsupervised[0], tmp_path / "run")
    (folder / "baseline").mkdir()
    (folder / "vectors").rename(folder / "baseline/vectors")
    with caplog.at_level("INFO", "xljax"):
        results = run(load_config("pseudo_corpus", keys), folder)
    assert caplog.text.count("fr and its pseudo-corpus:") == caplog.text.count("Making the first tables") == 2
    assert results["baseline"]["bli"] == unsupervised[1]["bli"] and results["test"] == unsupervised[1]["test"]
    assert results["bli"]["en-fr"]["words"] == results["baseline"]["bli"]["en-fr"]["words"]
    change = results["comparison"]["both"]["bli en-fr mrr"]
    assert change["after"] > change["before"] and change["seeds"] == 2 and 0 < change["p_value"] < 1
    assert results["variants"].keys() == {"fr"} and results["diversity"].keys() == {"en", "fr"}
    gold = dict(line.split("\t") for line in lines_of(texts / "lexicon.en-fr"))
    found = [line.split("\t") for line in lines_of(folder / "vectors/lexicon.en-fr.txt")]
    assert sum(gold.get(word) == translation for word, translation, _ in found) > 0.6 * len(gold)
    assert "both bli en-fr mrr" in "\n".join(run_lines(results, "run")) and Translator.load(folder).targets == [
        "en",
        "fr",
    ]


@pytest.mark.parametrize(
    ("config", "keys", "message"),
    [
        ("pbsmt", {"decode.distortion_limit": 25}, "at most 24"),
        ("pbsmt", {"weights.distortion": -1}, "0 or more"),
        ("pbsmt", {"lm.files": "none.arpa:en"}, "No such file"),
        ("pbsmt", {"data.use": "both", "train.init_from": "run"}, "has none"),
        ("pbsmt", {"data.use": "parallel", "phrase.max_length": 1}, "over phrase.max_length"),
        ("pseudo_corpus", {"data.directions": "en-fr,de-fr"}, "choose two languages"),
        ("pseudo_corpus", {"pseudo.augment": "de"}, "any of en, fr, both"),
        ("pseudo_corpus", {"pseudo.extras": "bivek"}, "any of bivec, reuse"),
        ("pseudo_corpus", {"pseudo.control": "en"}, "other than"),
        ("pseudo_corpus", {"pseudo.control": "es"}, "has no direction"),
    ],
)
def test_mistakes_are_refused_before_training(texts, tmp_path, config, keys, message):
    with pytest.raises(InputError, match=message):
        run(load_config(config, {"data.dir": texts, "data.directions": "en-fr"} | keys), tmp_path)
    assert not (tmp_path / "monolingual").exists() and not (tmp_path / "config.json").exists()
