"""`xljax embed` beside fastText and gensim, at 300 dimensions and 5 epochs, whole process against whole process.

    python benchmarks/embed_speed.py mono.en.gz [mono.fr.gz --dictionary en-fr.txt] --ratings MEN.txt --work DIR

xljax starts from raw text. The peers are given its words ready cut, which isn't counted in their time. With a
second text, each system's two spaces are mapped by `xljax map --init unsupervised` and scored.
"""

import tempfile
from pathlib import Path

import numpy as np
from whole_process import PEERS, XLJAX, bli, parser_for, precision, timed

from xljax.data.word_corpus import WordCorpus
from xljax.embeddings import read_vectors
from xljax.evaluation.similarity import read_ratings, word_similarity


def main():
    parser = parser_for(__doc__)
    parser.add_argument("texts", nargs="+", type=Path, help="one or two, named like mono.en or mono.en.gz")
    parser.add_argument("--ratings", required=True, help="word similarity in the first text's language")
    parser.add_argument("--dictionary")
    parser.add_argument("--peers", nargs="*", default=["fasttext", "gensim"])
    arguments = parser.parse_args()
    work, seconds = arguments.work, {}
    work.mkdir(parents=True, exist_ok=True)
    texts = {Path(path.name.removesuffix(".gz")).suffix[1:]: path for path in arguments.texts}
    for system in ["xljax", *(arguments.peers if arguments.peer_python else [])]:
        files = [work / f"{system}.{language}.vec" for language in texts]
        for (language, text), out in zip(texts.items(), files, strict=True):
            if system == "xljax":
                run = timed(*XLJAX, "embed", text, out, "--dim", 300, "--epochs", 5)
            else:
                words = cut(text, language, work / f"words.{language}")
                run = timed(arguments.peer_python, PEERS / "embed.py", system, words, out)
            seconds[system] = seconds.get(system, 0) + run.seconds
            print(f"{system} {language}: {run.seconds:.0f} s, {run.gigabytes:.1f} GB", flush=True)
        similarity = word_similarity(read_vectors(files[0]), read_ratings(arguments.ratings))
        print(f"{system} Spearman {similarity['spearman']:.3f}", flush=True)
        if len(files) == 2:
            timed(*XLJAX, "map", *files, work / system, "--init", "unsupervised")
            scores = bli(work / system / "source.vec", work / system / "target.vec", arguments.dictionary)
            print(system, precision(scores), flush=True)
    ours = seconds.pop("xljax")
    print(f"Ratio to the fastest peer: {min(seconds.values()) / ours:.1f}" if seconds else "Peers skipped: none given")


def cut(text, language, out):
    with tempfile.TemporaryDirectory() as scratch:
        corpus = WordCorpus.cached(Path(scratch), [text], language)
        out.write_text(" ".join(np.array([*corpus.words, "\n"], object)[corpus.tokens]).replace(" \n ", "\n"))
    return out


if __name__ == "__main__":
    main()
