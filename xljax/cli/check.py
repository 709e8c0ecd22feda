"""Check a corpus before training: its sizes and lengths, what would be left out, and what test shares with train."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from xljax.cli.train import parse_overrides

_FINDINGS = {
    "empty": "empty on a side",
    "too_long": "over data.max_length pieces",
    "repeated": "the same as an earlier one",
    "untranslated": "the same on both sides",
    "uneven": "of very unequal lengths",
    "in_train": "also in train",
    "in_mono": "also in the monolingual text",
}
_LEFT_OUT = ("empty", "too_long")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help="whatever data.dir takes")
    parser.add_argument("--directions", default="", metavar="SRC-TGT", help="as in data.directions (default: all)")
    parser.add_argument("--json", action="store_true", help="print one object")
    parser.epilog = "Keys such as data.extra and data.max_length are set with --config.KEY=VALUE."


def run(arguments: argparse.Namespace) -> None:
    overrides = parse_overrides(arguments.overrides)
    from xljax.experiments.survey import survey

    results = survey(arguments.corpus, arguments.directions, overrides)
    print(json.dumps(results, indent=2, ensure_ascii=False) if arguments.json else "\n".join(_lines(results)))


def _lines(results: dict[str, Any]) -> Iterator[str]:
    for split in ("train", "dev", "test", "mono"):
        for name, part in results[split].items():
            documents = f" in {part['documents']:,} documents" if part.get("documents", 1) > 1 else ""
            yield f"{split} {name}: {part['lines']:,} lines{documents}"
            for unit, sides in part["lengths"].items():
                for language, spread in sides.items():
                    yield f"  {language} {unit}: " + ", ".join(f"{label} {size:,}" for label, size in spread.items())
            for kind, found in part["findings"].items():
                if found["count"]:
                    fate = "left out" if split in ("train", "mono") and kind in _LEFT_OUT else "kept"
                    lines = ", ".join(map(str, found["lines"])) + ", …" * (found["count"] > len(found["lines"]))
                    yield f"  {found['count']:,} {_FINDINGS[kind]}, {fate}: line{'s' * (found['count'] > 1)} {lines}"
    if held_out := results.get("held_out_as_dev"):
        yield f"There is no dev set, so {held_out:,} lines of train are held out as one."
