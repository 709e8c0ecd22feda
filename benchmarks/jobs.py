"""What `compare.py` times: each thing that a user waits for, with the peers that do the same."""

import functools
import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from whole_process import PEERS, XLJAX, timed, write_words

from xljax.data.text import read_lines

BERT = "google-bert/bert-base-multilingual-cased"
# The shape that `peers/eole_train.py` trains.
SHAPE = {"model.width": 192, "model.ffn": 512, "model.heads": 4, "model.encoder_layers": 3, "model.decoder_layers": 2}
SHAPE |= {"data.vocabulary": 6000, "train.batch_tokens": 2048}
PYTHON = [sys.executable, "-c"]
TRANSLATE = "import sys, xljax; print(*xljax.Translator.load(sys.argv[1]).translate(list(sys.stdin)), sep='\\n')"
STATES = """import sys
from xljax.runtime.process import tune_process
tune_process()
from xljax.pretrained.frozen_bert import FrozenBert
bert = FrozenBert(sys.argv[1])
print(sum(map(len, bert.states([pieces.ids for pieces in bert.pieces([line.strip() for line in sys.stdin])]))))"""
EMBED = "import sys, xljax; xljax.embed(*sys.argv[1:], dim=300, epochs=5)"
MAP = """import sys
from xljax.embeddings import map_vectors, read_vectors
map_vectors({"en": read_vectors(sys.argv[1]), "de": read_vectors(sys.argv[2])}).save(sys.argv[3])"""
SCRATCH = "{scratch}"  # in a command, a new empty folder


class Job(NamedTuple):
    size: str
    ours: Sequence[object]
    peers: Mapping[str, Sequence[object]] = {}
    stdin: Path | None = None


class Jobs:
    """Each public method gives a small job and a large one. Inputs are made at their first use, and kept."""

    def __init__(self, corpora, work, peer_python, vecmap):
        self._corpora, self._work, self._python, self._vecmap = corpora, work, peer_python, vecmap

    def help(self):
        yield Job("", [*XLJAX, "--help"])

    def score(self):
        for lines in (100, 1997):
            reference = self._head("ntrex/test.vi", lines)
            systems = [self._made(self._work / f"vi.{lines}.{step}", _thinned, reference, step) for step in (4, 5)]
            theirs = [
                sys.executable,
                "-m",
                "sacrebleu",
                reference,
                "-i",
                *systems,
                "-m",
                "bleu",
                "chrf",
                "--paired-bs",
                "-f",
                "text",
            ]
            ours = [*XLJAX, "score", "--lang=vi", "--ref", reference, *systems]
            yield Job(f"2 × {lines:,} lines, bootstrap", ours, {"sacreBLEU": theirs})

    def translate(self):
        for lines in (1, 1997):
            yield Job(f"{lines:,} lines, beam 5", [*XLJAX, "translate", self._translator], *self._decoders(lines))

    def translate_in_python(self):
        for lines in (1, 1997):
            yield Job(f"{lines:,} lines, beam 5", [*PYTHON, TRANSLATE, self._translator], *self._decoders(lines))

    def bert_states(self):
        for lines in (20, 1997):
            peers = self._given({"transformers": [PEERS / "bert_states.py", BERT]})
            yield Job(f"{lines:,} lines", [*PYTHON, STATES, BERT], peers, self._head("ntrex/test.en", lines))

    def embed(self):
        for lines in (10_000, 100_000):
            text, words = self._head("eltec-en-de/mono.en", lines), self._work / f"words.{lines}"
            write_words(words, [text], ["en"])
            peers = self._given(
                {name: [PEERS / "embed.py", name, words, f"{SCRATCH}/a"] for name in ("gensim", "fasttext")}
            )
            yield Job(f"{lines:,} lines", [*XLJAX, "embed", text, f"{SCRATCH}/a", "--dim=300", "--epochs=5"], peers)

    def map(self):
        """VecMap takes an hour at its full size, so it gets the cut-off that makes it quickest."""
        for words in (2000, 20_000):
            files = [self._vectors(language, words) for language in ("en", "de")]
            theirs = ["--unsupervised", "--vocabulary_cutoff=4000", *files, f"{SCRATCH}/a", f"{SCRATCH}/b"]
            yield Job(
                f"{words:,} words", [*XLJAX, "map", *files, SCRATCH], self._of_vecmap("map_embeddings.py", theirs)
            )

    def vectors_in_python(self):
        """The inputs of `embed` and `map`, whose peers' times hold here too."""
        for lines, words in ((10_000, 2000), (100_000, 20_000)):
            text = self._head("eltec-en-de/mono.en", lines)
            yield Job(f"embed, {lines:,} lines", [*PYTHON, EMBED, text, f"{SCRATCH}/a"])
            files = [self._vectors(language, words) for language in ("en", "de")]
            yield Job(f"map, {words:,} words", [*PYTHON, MAP, *files, SCRATCH])

    def bli(self):
        pairs = self._head("muse/en-de.test.txt", None)
        for words in (4000, 20_000):
            files = [self._vectors(language, words) for language in ("en", "de")]
            peers = self._of_vecmap("eval_translation.py", [*files, "-d", pairs, "--retrieval=csls"])
            yield Job(f"{words:,} words", [*XLJAX, "bli", *files, "--dictionary", pairs], peers)

    def train(self):
        """Few steps, since this is about all that surrounds them. The large corpus is ten times the small."""
        for lines in (45_000, 450_000):
            keys = SHAPE | {"data.dir": self._kyoto(lines), "data.directions": "ja-en", "train.steps": 20}
            yield from (Job(f"{name}, {lines:,} pairs", _train(name, keys)) for name in ("multilingual", "context"))
        for lines in (200, 2000):
            keys = SHAPE | {"data.dir": self._kyoto(lines), "data.directions": "ja-en", "train.steps": 20}
            yield Job(f"bert_fused, {lines:,} pairs", _train("bert_fused", keys))
        keys = {"data.dir": self._corpora / "coursera-en-zh", "data.directions": "en-zh", "data.use": "parallel"}
        yield Job("pbsmt, Coursera", _train("pbsmt", keys))

    def train_unsupervised(self):
        for lines in (10_000, 100_000):
            texts = ",".join(f"{self._head(f'eltec-en-de/mono.{code}', lines)}:{code}" for code in ("en", "de"))
            for name, keys in {"mapping": {}, "pbsmt": {}, "pseudo_corpus": {}, "unmt": {"train.steps": 20}}.items():
                yield Job(f"{name}, {lines:,} lines", _train(name, keys | {"data.mono": texts}))

    def embed_scaling(self):
        once = self._head("europarl-en-fr/mono.en", None)
        for times in (1, 10):
            text = self._made(self._work / f"repeated.{times}.en", _repeated, once, times)
            yield Job(f"Europarl × {times}", [*XLJAX, "embed", text, f"{SCRATCH}/a", "--dim=300", "--epochs=1"])

    def check(self):
        yield from (
            Job(f"{n:,} pairs", [*XLJAX, "check", self._kyoto(n), "--directions=ja-en"]) for n in (45_000, 450_000)
        )

    def others(self):
        run, ntrex, coursera = self._translator, self._corpora / "ntrex", self._corpora / "coursera-en-zh"
        small = [f"--config.{key}={value}" for key, value in (SHAPE | {"train.steps": 20}).items()]
        corpus = [f"--config.data.dir={self._kyoto(2000)}", "--config.data.directions=ja-en"]
        grid = ["grid", "--config=multilingual", f"--workdir={SCRATCH}", "--seeds=2", *corpus, *small]
        plan = ["plan", "--config=multilingual:paper", "--chip=tpu-v5e", "--devices=64", *corpus]
        latent = ["latent", run, "--corpus", ntrex, "--split=test"]
        for command in (["evaluate", run, "--corpus", ntrex], latent, ["report", run], plan, grid):
            yield Job(command[0], [*XLJAX, *command])
        yield Job("attention", [*XLJAX, "attention", run, f"{SCRATCH}/a.svg"], stdin=self._head("ntrex/test.ja", 1))
        phrases = self._run(
            "phrases", "pbsmt", {"data.dir": coursera, "data.directions": "en-zh", "data.use": "parallel"}
        )
        yield Job("export", [*XLJAX, "export", phrases, f"{SCRATCH}/moses"])
        yield Job("translate by phrases", [*XLJAX, "translate", phrases], stdin=self._head("ntrex/test.en", None))
        if not (mapped := self._work / "mapped").exists():
            timed(*XLJAX, "map", self._vectors("en", 20_000), self._vectors("de", 20_000), mapped)
        yield Job("lookup", [*XLJAX, "lookup", mapped, "house"])

    @functools.cached_property
    def _translator(self):
        keys = {"data.dir": self._corpora / "alt", "data.directions": "ja-vi", "train.steps": 1300}
        return self._run("translator", "multilingual", SHAPE | keys)

    def _run(self, name, config, keys):
        if not (self._work / name / "results.json").exists():
            timed(*_train(config, keys, self._work / name))
        return self._work / name

    def _decoders(self, lines):
        text, eole, converted = self._head("ntrex/test.ja", lines), self._work / "eole", self._work / "ct2"
        if self._python and not (eole / "model/model.00.safetensors").exists():
            options = "--steps=3445", "--rate=0.003", "--no-dev"
            timed(self._python, PEERS / "eole_train.py", self._corpora / "alt", "ja", "vi", eole, *options)
        if self._python and not converted.exists():
            timed(self._python, PEERS / "ct2_convert.py", eole / "model", converted)
        predict = "-m eole.bin.main predict -beam_size 5 -length_penalty avg -ban_unk_token -self_attn_backend pytorch"
        predict += " -batch_type sents -batch_size 32 -output /dev/stdout"
        peers = {"Eole": [*predict.split(), "-model_path", eole / "model", "-src", text]}
        return self._given(peers | {"CTranslate2": [PEERS / "ct2_translate.py", converted]}), text

    def _given(self, peers):
        return {name: [self._python, *command] for name, command in peers.items() if self._python}

    def _of_vecmap(self, script, arguments):
        return {"VecMap": [self._python or sys.executable, self._vecmap / script, *arguments]} if self._vecmap else {}

    def _vectors(self, language, words):
        if not (whole := self._work / f"{language}.vec").exists():
            timed(*XLJAX, "embed", self._corpora / f"eltec-en-de/mono.{language}.gz", whole, "--dim=300")
        return self._made(self._work / f"{language}.{words}.vec", _first_vectors, whole, words)

    def _kyoto(self, lines):
        for split, most in (("train", lines), ("dev", 200), ("test", 200)):
            for ending in ("ja", "en", "docids"):
                text = self._corpora / f"kyoto/{split}.{ending}.gz"
                self._made(self._work / f"kyoto.{lines}" / f"{split}.{ending}", _first, text, most)
        return self._work / f"kyoto.{lines}"

    def _head(self, name, lines):
        return self._made(self._work / f"{lines or 'all'}" / name, _first, self._corpora / f"{name}.gz", lines)

    def _made(self, path, lines_from, origin, amount):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"{line}\n" for line in lines_from(origin, amount)))
        return path


def _train(config, keys, folder=SCRATCH):
    return [
        *XLJAX,
        "train",
        f"--config={config}",
        f"--workdir={folder}",
        *(f"--config.{k}={v}" for k, v in keys.items()),
    ]


def _first(path, lines):
    return islice(read_lines(path), lines)


def _repeated(path, times):
    return (line for _ in range(times) for line in read_lines(path))


def _thinned(path, step):
    """A stand-in for a translation: the reference, less some words."""
    return (" ".join(word for at, word in enumerate(line.split(), 1) if at % step) for line in read_lines(path))


def _first_vectors(path, words):
    header, *rows = _first(path, words + 1)
    return [f"{len(rows)} {header.split()[1]}", *rows]
