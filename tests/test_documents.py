"""Context as data: where it starts and stops, and the files that test it."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xljax import InputError
from xljax.data.batch import Collator
from xljax.data.bitext import Bitext
from xljax.data.context import ContextForm
from xljax.data.documents import History, misplaced
from xljax.data.sampler import Sampler
from xljax.data.store import TokenStore
from xljax.data.symbols import EOS, SEPARATOR
from xljax.evaluation.contrastive import Item, contrastive_accuracy, read_contrastive
from xljax.report.attention import Attention, Panel, attention_svg

TAG, FIRST_LINE = 4, 10
FORMS = st.builds(ContextForm, st.integers(1, 4), st.integers(1, 20), st.booleans(), st.booleans())


def numbered(lengths):
    """Every token of a line tells which line it is."""
    return TokenStore.of([np.r_[np.full(length, FIRST_LINE + line), EOS] for line, length in enumerate(lengths)])


@given(FORMS, st.lists(st.tuples(st.integers(1, 8), st.integers(1, 8), st.integers(0, 5)), min_size=1, max_size=30))
def test_context_is_the_usable_lines_just_before_in_the_same_document(form, lines):
    source_lengths, target_lengths, roles = np.array(lines).T
    usable, starts = roles != 0, np.r_[True, roles[1:] == 1]
    source, target = numbered(source_lengths), numbered(target_lengths)
    bitext = Bitext(TAG, [source], target, np.flatnonzero(usable))
    bitext = bitext.in_documents(form, np.r_[np.flatnonzero(starts), len(lines)], usable)
    sides = [source, target][: 1 + form.translated]
    for line, reach in zip(bitext.lines, bitext.reach(bitext.lines), strict=True):
        first = line
        while not starts[first] and usable[first - 1]:
            first -= 1
        # Translating has the sentences themselves, and must choose as training does.
        assert reach == form.reach(*([side[at] for at in range(first, line)] for side in sides))
        while line - first > form.sentences or any(side.lengths[first:line].sum() > form.room for side in sides):
            first += 1
        before, translated = (
            [token for at in range(first, line) for token in (*side[at][:-1], SEPARATOR)] for side in (source, target)
        )
        example = bitext.example(line, 0, reach)
        assert example.source.tolist() == [TAG, *before * form.joined, *source[line]]
        assert example.target.tolist() == [*translated * form.translated, *target[line]]
        assert example.context is None if form.joined else example.context.tolist() == before
        assert example.lengths == tuple(bitext.lengths(np.array([line]), 0, reach)[0])


@pytest.mark.parametrize("translated", [False, True])
def test_batches_hold_as_many_sentences_with_context_and_drop_it_at_the_rate(translated):
    lengths = np.minimum(np.random.default_rng(0).lognormal(2.5, 0.6, 2000), 90).astype(int) + 1
    plain = Bitext(TAG, [numbered(lengths)], numbered(lengths + 1), np.arange(2000))
    aware = plain.in_documents(ContextForm(2, 256, False, translated), np.array([0, 2000]), np.ones(2000, bool))
    drawn = []
    for bitext in (plain, aware):
        sampler = Sampler([bitext], Collator(np.zeros(1)), seed=0, batch_tokens=1024, context_dropout=0.4, narrow=True)
        drawn.append([example for step in range(200) for row in sampler.rows(step)[1] for example in row])
        assert sampler.epoch_steps == pytest.approx(200 * 2000 / len(drawn[-1]), rel=0.05)
    assert len(drawn[1]) == pytest.approx(len(drawn[0]), rel=0.15)
    counts = np.bincount([np.sum(example.context == SEPARATOR) for example in drawn[1]])
    np.testing.assert_allclose(counts / counts.sum(), [0.2, 0.2, 0.6], atol=0.03)


def test_a_blank_line_or_a_new_id_ends_a_document():
    lines, ids = ["a", "b", "c", "d", " \u200b", "e", "f", "g", "h"], [1, 1, 1, 1, 1, 1, 1, 2, 1]
    contexts = list(map(History(2).before, lines, ids))
    assert ["".join(context) for context in contexts] == ["", "a", "ab", "bc", "", "", "e", "", ""]
    assert ["".join(context) for context in misplaced(contexts)] == ["", "bc", "e", "a", "", "", "ab", "", ""]


def test_both_of_disc_eval_mts_layouts_are_read(tmp_path):
    pair = {"correct": ["p", "right"], "incorrect": ["p", "wrong"]}
    blocks = {
        "1": {
            "src": ["a", "b"],
            "trg": [pair | {"type": "m"}, {"semi-correct": ["q", "so"], "incorrect": ["q", "no"]}],
        },
        "2": {"type": "repet", "examples": [{"src": ["c", "d"], "trg": pair}]},
    }
    (tmp_path / "set.json").write_text(json.dumps(blocks, indent=2), "utf-8-sig", newline="\r\n")
    assert read_contrastive(tmp_path / "set.json") == [
        Item(["a", "b"], [["p", "right"], ["p", "wrong"]], "m"),
        Item(["a", "b"], [["q", "so"], ["q", "no"]], ""),
        Item(["c", "d"], [["p", "right"], ["p", "wrong"]], "repet"),
    ]


TEXTS = st.lists(st.text(max_size=5), min_size=1, max_size=3)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4))
def test_our_own_contrastive_form_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "own.jsonl"
    lines = (
        json.dumps({"source": texts, "target": texts, "wrong": wrong}, ensure_ascii=False) for texts, wrong in rows
    )
    path.write_bytes("\r\n\r\n".join(lines).encode())
    expected = [Item(texts, [texts, *([*texts[:-1], other] for other in wrong)], "") for texts, wrong in rows]
    assert read_contrastive(path) == expected


@given(st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=1, max_size=3), st.sampled_from([None, 2]))
def test_disc_eval_mts_form_is_read_back(tmp_path_factory, rows, indent):
    path = tmp_path_factory.getbasetemp() / "disc.json"
    blocks = {at: {"src": a, "trg": [{"correct": b, "incorrect": c}]} for at, (a, b, c) in enumerate(rows)}
    path.write_bytes(json.dumps(blocks, indent=indent, ensure_ascii=False).encode())
    assert read_contrastive(path) == [Item(a, [b, c], "") for a, b, c in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no items"),
        ("[1]", "line 1: not a contrastive item"),
        pytest.param("[" * 100_000, "line 1: not a contrastive item", id="nested"),
        ('{\n"1": {\n"src": ["a" "b"]}}', "line 3: not valid JSON"),
        ("source,target,wrong\na,b,c", "line 1: not a contrastive item"),
        ('{"source": "a", "target": "b", "wrong": "c"}\n{"source": "a", "target": "b", "wrong": []}', "line 2: not a"),
        ('{"source": "\\ud800", "target": "b", "wrong": "c"}', "line 1: not a"),
        ('{"source": ["a", "b", "c"], "target": ["a", "b"], "wrong": "c"}', "all 3 sentences"),
    ],
)
def test_a_bad_contrastive_file_is_refused(tmp_path, text, message):
    (tmp_path / "set").write_text(text)
    with pytest.raises(InputError, match=message):
        read_contrastive(tmp_path / "set")


def test_an_item_is_right_only_if_it_beats_every_wrong_one():
    items = [Item(["s"], [[c] for c in scores], kind) for scores, kind in (("321", "x"), ("213", "x"), ("22", "y"))]
    found = contrastive_accuracy(items, lambda pairs: [float(target[-1]) for _, target in pairs])
    kinds = {"x": {"accuracy": 0.5, "items": 2}, "y": {"accuracy": 0, "items": 1}}
    assert found == {"accuracy": 1 / 3, "items": 3, "kinds": kinds}


def test_the_picture_keeps_text_as_text_and_puts_weights_in_their_cells():
    context, sentence = Panel(["<script>", "猫"], np.array([[0.0, 0.25]])), Panel(["&\x00"], np.array([[0.75]]))
    svg = ElementTree.fromstring(attention_svg(Attention(['"cat"'], context, sentence)))
    assert {element.tag.partition("}")[2] for element in svg.iter()} == {"svg", "rect", "text", "title"}
    cells = {cell[0].text: float(cell.get("opacity")) for cell in svg if len(cell)}
    assert cells == {'"cat" ← 猫: 0.25': 0.25, '"cat" ← &: 0.75': 0.75} and "<script>" in set(svg.itertext())
