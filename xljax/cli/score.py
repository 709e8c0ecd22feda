"""Score translations with BLEU and chrF, and compare several by paired bootstrap."""

import argparse
import json
from pathlib import Path

from xljax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hypotheses", nargs="+", metavar="HYP", help="translations; the first is the baseline")
    parser.add_argument("--ref", required=True, help="the reference translations")
    parser.add_argument("--lang", required=True, help="their language, which chooses BLEU's tokenizer")
    parser.add_argument("--json", action="store_true", help="print an object, or for several files a list")


def run(arguments: argparse.Namespace) -> None:
    from xljax.cli.results import METRICS
    from xljax.data import languages
    from xljax.data.text import read_lines
    from xljax.evaluation.scores import score

    if not languages.is_code(arguments.lang):
        raise InputError(f"--lang takes a language code such as vi or ja, not {arguments.lang!r}")
    references, *systems = (
        list(read_lines(Path(name).expanduser())) for name in (arguments.ref, *arguments.hypotheses)
    )
    if not references:
        raise InputError(f"{arguments.ref} has no lines; give a file of reference translations")
    for name, lines in zip(arguments.hypotheses, systems, strict=True):
        if len(lines) != len(references):
            raise InputError(f"{name} has {len(lines)} lines but {arguments.ref} has {len(references)}; align them")
    scores = score(systems, references, arguments.lang)
    named = [{"file": name} | result for name, result in zip(arguments.hypotheses, scores, strict=True)]
    if arguments.json:
        print(json.dumps(named if len(named) > 1 else scores[0], indent=2, ensure_ascii=False))
        return
    for result in named:
        cells = [
            f"{label} {result[key]:.2f}"
            + (f" (p = {result[f'{key}_p_value']:.4f})" if f"{key}_p_value" in result else "")
            for key, label in METRICS
        ]
        print(result["file"], *cells, sep="  ")
    print(f"BLEU signature: {scores[0]['signature']}\nchrF signature: {scores[0]['chrf_signature']}")
