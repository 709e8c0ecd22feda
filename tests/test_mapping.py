import json

import jax
import numpy as np
import pytest
from reference import plain
from threadpoolctl import threadpool_info, threadpool_limits

from xljax.cli import main
from xljax.cli.results import alignment_line
from xljax.embeddings import MappingSettings, SharedSpace, Vectors, map_vectors, read_vectors, write_vectors
from xljax.embeddings.coarse import CoarseSpaces
from xljax.embeddings.induction import DroppedScores, Mutual
from xljax.embeddings.seeds import structural_pairs
from xljax.errors import InputError
from xljax.evaluation.bli import bli

pytestmark = pytest.mark.usefixtures("optimised")

WORDS, DIM = 600, 24
BASE = plain.clustered(np.random.default_rng(0), WORDS, DIM)


def language(name, noise=0.2, base=BASE):
    """Word i of every language means the same."""
    matrix, rows = plain.noisy_copy(np.random.default_rng(list(name.encode())), base, noise)
    return Vectors([f"{name}{meaning}" for meaning in rows.argsort()], matrix)


def gold(source, target, count=WORDS):
    return [(f"{source}{meaning}", f"{target}{meaning}") for meaning in range(count)]


def accuracy(space, source="a", target="b"):
    return bli(space.vectors[source], space.vectors[target], gold(source, target))["p_at_1"]


@pytest.mark.parametrize("algorithm", ["fast", "paper"])
def test_a_rotation_is_recovered_under_noise_with_no_dictionary(algorithm):
    space = map_vectors({"a": language("a"), "b": language("b")}, MappingSettings(algorithm, "unsupervised"))
    assert accuracy(space) > 0.97 and space.is_aligned()
    assert algorithm == "fast" or space.alignments["a"]["iterations"] >= 255


def test_one_induction_and_the_structural_seed_are_as_defined():
    x, y = (plain.normalised(language(name).matrix) for name in "ab")

    def best_both_ways(scores):
        rows = np.arange(len(scores))
        return np.concatenate([np.c_[rows, scores.argmax(axis=1)], np.c_[scores.argmax(axis=0), rows]])

    def profiles(side):
        u, s, _ = np.linalg.svd(side, full_matrices=False)
        return plain.normalised(np.sort(u * s @ u.T))

    expected, key = best_both_ways(plain.csls_matrix(x, y)), jax.random.key(0)
    assert np.array_equal(DroppedScores(1.0)(x, y, key).pairs.rows(), expected)
    assert (DroppedScores(0.25)(x, y, key).pairs.rows() == expected).all(axis=1).mean() == pytest.approx(0.25, abs=0.04)
    mutual = {*map(tuple, expected[:WORDS])} & {*map(tuple, expected[WORDS:])}
    assert len(mutual ^ {*map(tuple, Mutual()(x, y, key).pairs.rows())}) < 0.05 * len(mutual)
    seed = best_both_ways(plain.csls_matrix(profiles(x), profiles(y)))
    assert (structural_pairs(x, y).rows() == seed).all(axis=1).mean() > 0.99


def test_spaces_that_do_not_align_say_so_after_trying_again(caplog):
    other = plain.clustered(np.random.default_rng(1), WORDS, DIM)
    with caplog.at_level("INFO", "xljax"):
        space = map_vectors({"a": language("a"), "b": language("b", base=other)})
    assert not space.is_aligned() and "trying again" in caplog.text and "did NOT align" in caplog.text
    assert "NOT ALIGNED" in alignment_line("a-b", space.alignments["a"])


def test_tries_made_side_by_side_give_what_each_gives_alone():
    spaces = CoarseSpaces(*(plain.normalised(language(name).matrix) for name in "ab"), WORDS, DIM)
    seeds = np.random.default_rng(0).integers(WORDS, size=(4, 30, 2))
    tries = list(zip(seeds, (0.0, 0.3, 0.03, 0.0), strict=True))
    together, rng = spaces.learn(tries, np.random.default_rng(1)), np.random.default_rng(1)
    alone = [spaces.learn([attempt], rng)[0] for attempt in tries]
    assert len({found.objective for found in together}) == len(tries)
    assert [found.pairs.tolist() for found in together] == [found.pairs.tolist() for found in alone]


def test_lapack_has_one_thread_while_mapping_and_the_callers_number_afterwards():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during = []
    with threadpool_limits(2, "blas"):
        map_vectors({"a": language("a"), "b": language("b")}, watch=lambda *_: during.extend(threads()))
        assert set(during) == {1} and 2 in threads()


def test_identical_strings_seed_a_mapping_but_false_friends_do_not_mislead_it():
    source, target = language("a"), language("b")
    alike = Vectors([word.replace("b", "a") if word.endswith("0") else word for word in target.words], target.matrix)
    space = map_vectors({"a": source, "b": alike}, MappingSettings(init="identical"))
    assert space.alignments["a"]["init"] == "identical" and space.lookup(["a21"])[0][0].word == "b21"
    misleading = Vectors(source.words[::-1], target.matrix)
    space = map_vectors({"a": source, "b": misleading})
    assert bli(space.vectors["a"], Vectors(target.words, space.vectors["b"].matrix), gold("a", "b"))["p_at_1"] > 0.97


@pytest.mark.parametrize("algorithm", ["fast", "paper"])
def test_25_pairs_more_dimensions_than_words_and_a_zero_vector_give_a_finite_mapping(algorithm):
    base = plain.clustered(np.random.default_rng(2), 40, 64)
    source, target = language("a", base=base), language("b", base=base)
    source.matrix[-1] = 0
    space = map_vectors({"a": source, "b": target}, MappingSettings(algorithm), dictionaries={"a": gold("a", "b", 25)})
    assert all(np.isfinite(side.matrix).all() for side in space.vectors.values())
    assert space.alignments["a"]["supervision"] == "weakly supervised"


def test_three_languages_meet_through_the_pivot_and_the_saved_transforms_map_new_vectors(tmp_path):
    sides = {name: language(name) for name in "abc"}
    map_vectors(sides).save(tmp_path)
    space = SharedSpace.load(tmp_path)
    assert min(accuracy(space, "a", "b"), accuracy(space, "c", "a")) > 0.97
    np.testing.assert_allclose(
        space.transform(3 * sides["b"].matrix[:5], "b"), space.vectors["b"].matrix[:5], atol=1e-5
    )
    expected = plain.csls_matrix(space.vectors["b"].matrix, space.vectors["a"].matrix)[sides["b"].rows["b7"]]
    found, unknown = space.lookup(["B7", "?"], source="b", to="a", top=3)
    assert [word for word, _ in found] == [sides["a"].words[row] for row in (-expected).argsort()[:3]] and unknown == []
    assert found[0].score == pytest.approx(expected.max(), abs=1e-5)


def test_the_commands(tmp_path, capsys, monkeypatch):
    def command(*words):
        return main([str(tmp_path / word) if word[-4:] in (".vec", ".txt", "/out") else word for word in words])

    for name in "ab":
        write_vectors(tmp_path / f"{name}.vec", language(name))
    (tmp_path / "gold.txt").write_text("".join(f"{a} {b}\n" for a, b in gold("a", "b")))
    assert command("map", "a.vec", "b.vec", "./out", "--eval-dictionary", "gold.txt") == 0
    printed = capsys.readouterr()
    assert "source-target aligned" in printed.out and "p_at_1" in printed.err
    assert "coverage 100.0%" in printed.out
    assert read_vectors(tmp_path / "out/source.vec").words == language("a").words

    for dictionary in ("gold.txt", "out/dictionary.source-target.txt"):
        assert command("bli", "out/source.vec", "out/target.vec", "--dictionary", dictionary, "--json") == 0
        scores = json.loads(capsys.readouterr().out)
        assert scores["p_at_1"] > 0.97 and scores["coverage"] == 1
    assert command("lookup", "./out", "b3", "--from", "target", "--top", "1") == 0
    assert capsys.readouterr().out.startswith("b3\ta3\t")
    (tmp_path / "words").write_bytes('"b3",,\r\n'.encode("utf-8-sig"))
    with (tmp_path / "words").open() as words:
        monkeypatch.setattr("sys.stdin", words)
        assert command("lookup", "./out", "--from", "target", "--top", "1000") == 0
    found = capsys.readouterr().out
    assert found.startswith("b3\ta3\t") and found.count("\n") == WORDS
    assert command("map", "out/source.vec", "b.vec", "./out") == 2 and "would be replaced" in capsys.readouterr().err
    assert command("map", "a.vec", "b.vec", "gold.txt") == 2 and "not a folder" in capsys.readouterr().err


def test_refusals():
    with pytest.raises(InputError, match=r"24 dimensions .* have 5"):
        map_vectors({"a": language("a"), "b": language("b", base=BASE[:, :5])})
    with pytest.raises(InputError, match="no word is spelt alike"):
        map_vectors({"a": language("a"), "b": language("b")}, MappingSettings(init="identical"))
