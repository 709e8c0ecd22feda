"""The scores that we report: sacreBLEU's BLEU and chrF on raw text, and the paired bootstrap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from xljax.data import languages

RESAMPLES = 1000
_BOOTSTRAP_SEED = 12345  # sacreBLEU's, so that the p-values are too


def bleu_tokenizer(language: str, references: Sequence[str]) -> str:
    language = languages.base(language)
    if language in ("ja", "zh"):
        return {"ja": "ja-mecab", "zh": "zh"}[language]
    # The script decides too, so that a sentence never counts as one word under an unknown code.
    mostly_unspaced = languages.is_mostly_unspaced("".join(references[:1000]))
    return "char" if language in languages.UNSPACED or mostly_unspaced else "13a"


def score(systems: Sequence[Sequence[str]], references: Sequence[str], language: str) -> list[dict[str, Any]]:
    """Scores each system's hypotheses. Those after the first also get p-values against the first."""
    metrics: dict[str, Metric] = {
        "bleu": _bleu(references, language),
        "chrf": CHRF(references=[references]),
    }
    results: list[dict[str, Any]] = [{} for _ in systems]
    for name, metric in metrics.items():
        statistics = [_statistics(metric, system) for system in systems]
        for result, rows in zip(results, statistics, strict=True):
            result[name] = _corpus_score(metric, rows.sum(axis=0))
        for result, p_value in zip(results[1:], _p_values(metric, [[rows] for rows in statistics]), strict=True):
            result[f"{name}_p_value"] = p_value
    signatures = {
        "signature": str(metrics["bleu"].get_signature()),
        "chrf_signature": str(metrics["chrf"].get_signature()),
    }
    return [result | signatures for result in results]


def bleu_p_values(systems: Sequence[Sequence[Sequence[str]]], references: Sequence[str], language: str) -> list[float]:
    """For systems of several runs each: whether the mean BLEU of each after the first differs from the first's."""
    metric = _bleu(references, language)
    return _p_values(metric, [[_statistics(metric, run) for run in runs] for runs in systems])


def _bleu(references: Sequence[str], language: str) -> BLEU:
    return BLEU(tokenize=bleu_tokenizer(language, references), force=True, references=[references])


def _statistics(metric: Metric, hypotheses: Sequence[str]) -> np.ndarray:
    # sacreBLEU has no public way to each sentence's statistics, and its own bootstrap is slow.
    return np.array(metric._extract_corpus_statistics(hypotheses, None))


def _p_values(metric: Metric, systems: Sequence[Sequence[np.ndarray]]) -> list[float]:
    if len(systems) < 2:
        return []
    observed = [np.mean([_corpus_score(metric, rows.sum(axis=0)) for rows in runs]) for runs in systems]
    resampled = _resampled_scores(metric, [rows for runs in systems for rows in runs])
    baseline, *others = (runs.mean(axis=0) for runs in np.split(resampled, np.cumsum([*map(len, systems)])[:-1]))
    p_values = []
    for other, figure in zip(others, observed[1:], strict=True):
        gaps = np.abs(other - baseline)
        p_values.append(float(np.sum(gaps - gaps.mean() >= abs(figure - observed[0])) + 1) / (RESAMPLES + 1))
    return p_values


def _corpus_score(metric: Metric, totals: np.ndarray) -> float:
    return float(metric._compute_score_from_stats(totals.tolist()).score)


def _resampled_scores(metric: Metric, systems: Sequence[np.ndarray]) -> np.ndarray:
    """[system, resample]: every system is scored on the same draws of sentences."""
    rng, lines = np.random.default_rng(_BOOTSTRAP_SEED), len(systems[0])
    stacked = np.stack(systems).astype(float)
    draws = (np.bincount(rng.choice(lines, lines), minlength=lines) for _ in range(RESAMPLES))
    return np.array([[_corpus_score(metric, totals) for totals in counts @ stacked] for counts in draws]).T
