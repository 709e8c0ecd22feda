"""The user's own word vectors, in place of trained ones."""

import hashlib
from collections.abc import Mapping

from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.word_corpus import WordCorpus
from xljax.data.words import lower, normalise
from xljax.embeddings import Vectors, read_vectors
from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.values import entries
from xljax.runtime.progress import log
from xljax.runtime.remote import input_path

_MOST_ROWS = 500_000


def given_vectors(config: ConfigDict, saved: SavedConfig, corpora: Mapping[str, WordCorpus]) -> dict[str, Vectors]:
    """Those in `embed.vectors`, for the words that each language's text has, the most frequent there first."""
    given = {}
    for path, code in entries(config, "embed.vectors"):
        if (language := languages.find(code, corpora)) is None or language in given:
            raise InputError(f"embed.vectors has {path}:{code}; give at most one file for each of {', '.join(corpora)}")
        vectors = given[language] = _for_text(path, corpora[language])
        saved.require_unchanged(f"embed.vectors for {language}", hashlib.sha256(vectors.matrix.data).hexdigest()[:16])
        config.embed.dim = config.embed.dim if len(given) > 1 else vectors.dim
        if vectors.dim != config.embed.dim:
            raise InputError(
                f"{path} has {vectors.dim} dimensions, and the first file {config.embed.dim}; use the same"
            )
    if config.mapping.algorithm == "none" and len(given) < len(corpora):
        raise InputError("mapping.algorithm=none is for vectors that share a space; give all of them in embed.vectors")
    return given


def _for_text(path: str, corpus: WordCorpus) -> Vectors:
    vectors, language = read_vectors(input_path(path), _MOST_ROWS), corpus.tokenizer.language
    # Text is read in lower case. A word that the file has only with capitals takes its most frequent form.
    rows = {lower(normalise(word, language), language): row for word, row in reversed(vectors.rows.items())}
    rows |= vectors.rows
    places = [at for at, word in enumerate(corpus.words) if word in rows]
    covered = corpus.counts[places].sum() / max(1, corpus.counts.sum())
    if covered < 0.5 or len(places) < 2:
        raise InputError(
            f"{path} has vectors for only {covered:.0%} of the {language} text; give ones for that language"
        )
    log.info("%s: vectors for %d words, %.1f%% of the text", path, len(places), 100 * covered)
    words = [corpus.words[at] for at in places]
    return Vectors(words, vectors.matrix[[rows[word] for word in words]])
