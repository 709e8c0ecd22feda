import pytest
from helpers import write_corpus
from hypothesis import given
from hypothesis import strategies as st

from xljax.data.word_corpus import WordCorpus
from xljax.data.words import AsWritten, WordTokenizer, lower
from xljax.phrase.sentences import Sentences
from xljax.phrase.typography import Typography
from xljax.phrase.vocabulary import Vocabulary, lines_of

ENGLISH = [
    'The EU said "no" to Mr McCarthy, and the well-known house (e.g. the red one) said "yes".',
    "It's the White House - not a white one. The house is white. It is red. The one is white. The red one is white.",
    "No, it said yes to the red house - and to the well-known one!",
]
FRENCH = ["L’homme a-t-il dit « oui » à l’État ? Il a dit : 1,5 %.", "Oui, il a dit oui à l’homme !"]
JAPANESE = ["東京は（２００１年に）New Yorkと「姉妹」になった。そうですか？", "そうです。東京はNew Yorkの姉妹です。"]


def learnt(folder, language, main, extra=()):
    path = write_corpus(folder, {"text": [*main, *extra]}) / "text"
    corpus = WordCorpus.cached(folder / "words", [path], language, AsWritten)
    vocabulary = Vocabulary.of(corpus)
    Typography.learn(vocabulary, corpus.words, lines_of(corpus), len(main), " ".join(main)).save(folder)
    return Typography.load(folder, vocabulary)


def rewritten(typography, lines, verbatim=None):
    cut = WordTokenizer(typography.vocabulary.tokenizer.language)
    return typography.write(Sentences.of([typography.vocabulary.numbers(cut(line)) for line in lines]), verbatim or {})


@pytest.mark.parametrize(("language", "lines"), [("en", ENGLISH), ("fr", FRENCH), ("ja", JAPANESE)])
def test_text_comes_back_as_its_corpus_writes_it(tmp_path, language, lines):
    assert rewritten(learnt(tmp_path, language, lines * 3), [*lines, ""]) == [*lines, ""]


def test_habits_carry_over_to_new_sentences(tmp_path):
    lines = ['House is " red " , said mccarthy . and eu is ( white )', "", "yes x x"]
    expected = ['House is "red", said McCarthy. And EU is (white)', "", "Yes Qué?"]
    assert rewritten(learnt(tmp_path, "en", ENGLISH * 3), lines, {16: " Qué", 17: "?"}) == expected


def test_a_corpus_in_lower_case_gives_lower_case(tmp_path):
    lines = [line.lower() for line in ENGLISH]
    assert rewritten(learnt(tmp_path, "en", lines * 3), ENGLISH) == lines


def test_spacing_follows_the_main_corpus(tmp_path):
    tokenised = ["No , it said yes to the red house - and to the well - known one !"] * 50
    assert rewritten(learnt(tmp_path, "en", ENGLISH * 3, tokenised), ENGLISH[2:]) == ENGLISH[2:]


@given(
    st.text(st.sampled_from("aAÉ1 ,.'’-\u3000\u00a0\u200b東京はｱＢ。"), max_size=25),
    st.sampled_from(["en", "fr", "ja", "zh"]),
)
def test_words_as_written_are_the_same_words(line, language):
    assert [lower(form.lstrip(" ")) for form in AsWritten(language)(line)] == WordTokenizer(language)(line)
