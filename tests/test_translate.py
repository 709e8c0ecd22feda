import subprocess
import sys

import pytest
from helpers import lines_of, start, write_corpus, xljax

from xljax import InputError, Translator


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained)


def test_lines_in_lines_out_whatever_they_hold(translator, corpus):
    lines = ["", "😀 Ωμέγα <2ja> </s>", " \t", "a\u2028b\rc", lines_of(corpus / "test.vi")[0]]
    outputs = translator.translate(lines, to="ja")
    assert len(outputs) == 5 and outputs[0] == outputs[2] == "" != outputs[4]
    assert not any(mark in output for output in outputs for mark in ("<unk>", "⁇", "\n", "\ufffd"))


def test_a_long_line_is_split_and_rejoined(translator, corpus):
    sentences = lines_of(corpus / "test.vi")[:6]
    assert translator.translate([" ".join(sentences * 120)], to="ja") == [
        "".join(translator.translate(sentences, to="ja") * 120)
    ]


def test_alone_or_in_a_batch(translator, corpus):
    lines = lines_of(corpus / "test.ja")
    assert translator.translate(lines, to="vi") == [translator.translate([line], source="JA")[0] for line in lines]


@pytest.mark.parametrize("options", [{"to": "fr"}, {"source": "fr", "to": "vi"}, {}])
def test_a_language_that_the_model_lacks_is_refused(translator, options):
    with pytest.raises(InputError, match="ja, vi"):
        translator.translate(["a"], **options)


def test_the_command_answers_before_its_input_ends(trained, translator, corpus):
    first, second = lines_of(corpus / "test.ja")[:2]
    with start("translate", trained, "--to", "vi", env={"LC_ALL": "C", "PYTHONUTF8": "0"}) as process:
        process.stdin.write(f"\ufeff{first}\r\n".encode())
        process.stdin.flush()
        answer = process.stdout.readline()
        rest, _ = process.communicate(f"\n{second}".encode(), timeout=120)
    assert (answer + rest).decode().split("\n")[:-1] == translator.translate([first, "", second], to="vi")


def test_an_n_best_list_is_distinct_and_ordered_and_a_split_lines_scores_add_up(translator, corpus):
    first, second = lines_of(corpus / "test.vi")[:2]
    many = " ".join([first, second] * 10)
    one, other, both, blank = translator.n_best([first, second, many, ""], 3, to="ja")
    for found in (one, other, both):
        assert 1 < len({text for text, _ in found}) == len(found) <= 3
        assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)
    assert both[0].text == (one[0].text + other[0].text) * 10 and blank == [("", 0)]
    assert both[0].score == pytest.approx(10 * (one[0].score + other[0].score))
    assert both[0].score - both[1].score == pytest.approx(min(f[0].score - f[1].score for f in (one, other)), abs=1e-4)
    with pytest.raises(InputError, match="from 1 to 2"):
        translator.n_best([first], 3, to="ja", beam=2)


def test_the_command_prompts_lists_and_scores(trained, translator, corpus, tmp_path):
    lines, references = lines_of(corpus / "test.vi")[:2], lines_of(corpus / "test.ja")[:2]
    text = "\r\n".join(lines).encode()
    status, out, error = xljax("translate", trained, "--to=ja", "--n-best=3", "--interactive", stdin=text)
    found = enumerate((translator.n_best([line], 3, to="ja")[0] for line in lines), 1)
    assert out == "".join(f"{number}\t{score:.4f}\t{text}\n" for number, best in found for text, score in best)
    assert status == 0 and error.count("> ") == 3

    given = write_corpus(tmp_path, {"given": references}) / "given"
    _, out, _ = xljax("translate", trained, "--from=vi", "--score", given, stdin=text)
    scores = translator.score([([a], [b]) for a, b in zip(lines, references, strict=True)], to="ja")
    assert [*map(float, out.split())] == pytest.approx(scores, abs=1e-3)
    status, out, error = xljax("translate", trained, "--from=vi", "--score", given, stdin=b"one line")
    assert (status, out) == (2, "") and "has 2 lines but standard input has 1" in error


@pytest.mark.parametrize(
    "arguments",
    [
        ("translate", "nowhere"),
        ("train", "--config=nothing"),
        ("train",),
        ("evaluate", "run"),
        ("attention", "run", "a.png"),
        ("grid", "--config=context", "--vary", "model.width", "--config.data.dir=a b"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, tmp_path):
    status, out, error = xljax(*arguments, cwd=tmp_path)
    assert (status, out, error.count("\n")) == (2, "", 1)


def test_help_and_importing_load_no_jax():
    code = "import sys, atexit, xljax.cli; atexit.register(lambda: print('jax' in sys.modules))\n"
    code += "xljax.cli.main(['train', '--help'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False\n")
