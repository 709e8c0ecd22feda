"""`xljax translate` beside Moses and Moses2, whole process against whole process, on the same model and beam.

    python benchmarks/decoder_speed.py RUN en-fr test.en test.fr --work DIR --peers BIN

BIN has moses, moses2, CreateProbingPT and build_binary. The peers get their fastest forms of the table and the
language model, which are made beforehand, and words that are already cut; xljax starts and ends with raw text.
Each peer runs with both of its searches. The beam is the stack size in one and the pop limit in the other;
`--only moses2-cube-1000` gives a peer a beam of its own.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import sacrebleu
from whole_process import XLJAX, parser_for, timed

from xljax.data.text import clean, read_lines
from xljax.data.words import lower
from xljax.phrase.moses import escaped, write_system
from xljax.phrase.sentences import Sentences
from xljax.phrase.table import FEATURES, NONE
from xljax.runtime.workers import cpu_count
from xljax.serving.phrases import PhraseEngine

SEARCHES = {"stack": "--search-algorithm 0 --stack {}", "cube": "--search-algorithm 1 --cube-pruning-pop-limit {}"}


def main():
    parser = parser_for(__doc__)
    for name in ("run", "direction", "source", "reference"):
        parser.add_argument(name)
    parser.add_argument("--peers", type=Path, help="a folder of the peers' programs")
    parser.add_argument("--beams", type=int, nargs="+", default=[50])
    parser.add_argument("--only", nargs="+", default=["moses2-cube", "moses2-stack", "moses-cube", "moses-stack"])
    arguments = parser.parse_args()
    source, target = arguments.direction.split("-")
    system, work = PhraseEngine.load(Path(arguments.run)).system(target, source), arguments.work.resolve()
    forms, offsets = system.forms([clean(line) for line in read_lines(Path(arguments.source))])
    words = np.array(escaped(lower(form.strip(), source) for form in forms), object)
    cut = system.target.vocabulary.tokenizer
    references = [
        " ".join(escaped(lower(w.strip(), target) for w in cut(x))) for x in read_lines(Path(arguments.reference))
    ]
    work.mkdir(parents=True, exist_ok=True)
    (work / "raw").write_text("".join(f"{line}\n" for line in read_lines(Path(arguments.source))))
    (work / "words").write_text("".join(" ".join(line) + "\n" for line in np.split(words, offsets[1:-1])))
    if arguments.peers and not (work / "fast.ini").exists():
        prepare(system, work, arguments.peers)

    def show(name, beam, seconds, scores, lines):
        bleu = sacrebleu.corpus_bleu(lines, [references], tokenize="none", force=True).score
        print(f"{name}, beam {beam}: {seconds:.2f} s, mean score {np.mean(scores):.4f}, BLEU {bleu:.2f}", flush=True)

    for beam in arguments.beams:
        command = [*XLJAX, "translate", arguments.run, "--from", source, "--to", target, "--beam", beam]
        cold, warm = (timed(*command, stdin=work / "raw", cache=work / f"cache-{beam}").seconds for _ in range(2))
        decoder = system.having(beam=beam).decoder
        found = decoder.translate(
            Sentences(system.source.numbers(forms), offsets), system.target.vocabulary.numbers(forms)
        )
        written = np.array(escaped(system.target.vocabulary.words), object)[found.text.tokens]
        copied = found.copied != NONE
        written[copied] = words[(found.copied + offsets[:-1].repeat(found.text.lengths))[copied]]
        show(
            "xljax", beam, warm, found.scores, [" ".join(line) for line in np.split(written, found.text.offsets[1:-1])]
        )
        print(f"  its first use, which compiles unless {work} is old: {cold:.2f} s")
        for name in arguments.only if arguments.peers else ():
            program, search, own_beam, *_ = *name.split("-"), beam
            options = f"-v 0 --output-hypo-score --threads {cpu_count()} {SEARCHES[search].format(own_beam)}".split()
            run = timed(arguments.peers / program, "-f", work / "fast.ini", *options, stdin=work / "words", quiet=True)
            scores, _, lines = zip(*(line.partition(" ") for line in run.output.splitlines()), strict=True)
            scores = np.array(scores, float)
            show(f"{program} {search}", own_beam, run.seconds, scores, lines)
            better, worse = (np.sum(sign * (found.scores - scores) > 0.01) for sign in (1, -1))
            print(f"  xljax is {run.seconds / warm:.1f} times as fast, better on {better} lines and worse on {worse}")
    if not arguments.peers:
        print("Moses and Moses2 skipped: no --peers")


def prepare(system, work, peers):
    write_system(work, system)
    subprocess.run([peers / "build_binary", "probing", work / "lm.arpa", work / "lm.binary"], check=True)
    options = ["--input-pt", work / "phrase-table", "--output-dir", work / "table", "--num-scores", str(len(FEATURES))]
    subprocess.run([peers / "CreateProbingPT", *options, "--log-prob"], check=True)
    config = (work / "moses.ini").read_text().replace("PhraseDictionaryMemory", "ProbingPT")
    paths = {"phrase-table": work / "table", "lm.arpa": work / "lm.binary"}
    (work / "fast.ini").write_text(re.sub(r"path=(\S+)", lambda match: f"path={paths[match[1]]}", config))


if __name__ == "__main__":
    main()
