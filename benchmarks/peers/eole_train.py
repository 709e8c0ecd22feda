"""From raw text to a model with Eole's own commands. Runs in Eole's environment.

    python eole_train.py CORPUS SOURCE TARGET WORK --steps N --rate R

It prints the seconds spent before the first step and on each step, and the last training loss.
The translation of dev goes to WORK/dev.out.
"""

import argparse
import gzip
import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import sentencepiece

EOLE = [sys.executable, "-m", "eole.bin.main"]
PIECES = 6000
REPORT_EVERY = 10


def lines_of(corpus, name):
    path = next(corpus.glob(f"{name}*"))
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode().split("\n")[:-1]


def learn_pieces(corpus, source, target, work):
    sides = {"src": lines_of(corpus, f"train.{source}"), "tgt": lines_of(corpus, f"train.{target}")}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sides["src"] + sides["tgt"]),
        model_prefix=work / "pieces",
        vocab_size=PIECES,
        model_type="bpe",
        minloglevel=2,
    )
    tokenizer = sentencepiece.SentencePieceProcessor(str(work / "pieces.model"))
    for name, lines in (sides | {"dev": lines_of(corpus, f"dev.{source}")}).items():
        (work / name).write_text("".join(f"{line}\n" for line in lines))
        counts = Counter(piece for row in tokenizer.encode(lines, out_type=str) for piece in row)
        (work / f"{name}.vocab").write_text("".join(f"{piece}\t{count}\n" for piece, count in counts.most_common()))


def settings(steps, rate):
    """The shape that xljax chooses for such a corpus, with a rate that falls to 0 as the steps run out."""
    return {
        "data": {"corpus": {"path_src": "src", "path_tgt": "tgt"}},
        "transforms": ["sentencepiece", "filtertoolong"],
        "transforms_configs": {
            "sentencepiece": {"src_subword_model": "pieces.model", "tgt_subword_model": "pieces.model"},
            "filtertoolong": {"src_seq_length": 256, "tgt_seq_length": 256},
        },
        "src_vocab": "src.vocab",
        "tgt_vocab": "tgt.vocab",
        "report_every": REPORT_EVERY,
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "hidden_size": 192,
            "heads": 4,
            "transformer_ff": 512,
            "layer_norm": "standard",  # Eole leaves the weights of its RMS norm uninitialised
            "rope_config": {"rotary_interleave": False},
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": 192, "position_encoding_type": "Rotary"},
            "encoder": {"layers": 3},
            "decoder": {"layers": 2},
        },
        "training": {
            "model_path": "model",
            "train_steps": steps,
            "save_checkpoint_steps": steps,
            "batch_type": "tokens",
            "batch_size": 2048,
            "num_workers": 0,
            "bucket_size": 16384,  # by default it cuts 262,144 pairs into pieces before its first step
            "optim": "adamw",
            "adam_beta2": 0.98,
            "weight_decay": 0.01,
            "learning_rate": rate,
            "decay_method": "cosine",
            "warmup_steps": max(1, steps // 10),
            "max_grad_norm": 1,
            "param_init_method": "xavier_uniform",
            "dropout": [0.1],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "log_attention_entropy": False,
            "self_attn_backend": "pytorch",
            **fastest_precision(),
        },
    }


def fastest_precision():
    native = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return {"compute_dtype": "bf16"} if native else {"compute_dtype": "fp32"}


def main():
    began = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("corpus", Path), ("source", str), ("target", str), ("work", Path)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True)
    parser.add_argument("--no-dev", action="store_true")
    arguments = parser.parse_args()
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    learn_pieces(arguments.corpus, arguments.source, arguments.target, work)
    (work / "train.yaml").write_text(json.dumps(settings(arguments.steps, arguments.rate)))

    reported, losses = [], []
    command = [*EOLE, "train", "-config", "train.yaml"]
    with subprocess.Popen(command, cwd=work, stderr=subprocess.PIPE, text=True) as run:
        for line in run.stderr:
            print(line, end="", file=sys.stderr)
            if found := re.search(r"Step +\d+/.* xent: *(\S+);", line.partition(" aux")[0]):
                reported.append(time.monotonic())
                losses.append(float(found[1]))
    if run.returncode or not math.isfinite(sum(losses)):
        sys.exit("Eole failed")
    step_seconds = (reported[-1] - reported[0]) / (len(reported) - 1) / REPORT_EVERY
    start_seconds = reported[0] - began - REPORT_EVERY * step_seconds

    if not arguments.no_dev:
        search = ["-beam_size", "5", "-length_penalty", "avg", "-batch_type", "sents", "-batch_size", "32"]
        files = ["-model_path", "model", "-src", "dev", "-output", "dev.out", "-self_attn_backend", "pytorch"]
        subprocess.run([*EOLE, "predict", *files, *search, "-ban_unk_token"], cwd=work, check=True)
    print(
        json.dumps(
            {"start_seconds": start_seconds, "step_seconds": step_seconds, "loss": statistics.mean(losses[-10:])}
        )
    )


if __name__ == "__main__":
    main()
