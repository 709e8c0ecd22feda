"""Times Eole's own trainer on the batches that `train_speed.py` hands over. Runs in Eole's environment."""

import json
import random
import sys
import time
from pathlib import Path

import torch
from eole.config.run import TrainConfig
from eole.inputters.text_utils import tensorify
from eole.models.model import get_model_class
from eole.train_single import TrainingInitializer, configure_process
from eole.trainer import build_trainer
from eole.utils.optimizers import Optimizer

SPECIALS = 4
BOS = 1
PRECISIONS = {
    "float32": {"compute_dtype": "fp32"},
    "bfloat16 mixed": {"compute_dtype": "bf16"},
    "bfloat16 pure": {"compute_dtype": "bf16", "use_amp": False},
}


def transformer(shape):
    return {
        "architecture": "transformer",
        "heads": shape["heads"],
        "transformer_ff": shape["ffn"],
        "layer_norm": "standard",  # Eole leaves the weights of its RMS norm uninitialised
        "rope_config": {"rotary_interleave": False},
        "embeddings": {"word_vec_size": shape["width"], "position_encoding_type": "Rotary"},
        "encoder": {"layers": shape["encoder_layers"]},
        "decoder": {"layers": shape["decoder_layers"]},
    }


def lstm(shape):
    return {
        "architecture": "custom",
        "input_feed": 1,
        "embeddings": {"word_vec_size": shape["width"], "position_encoding_type": None},
        "encoder": {"encoder_type": "brnn", "layers": shape["encoder_layers"]},
        "decoder": {"decoder_type": "rnn", "layers": shape["decoder_layers"], "global_attention": "general"},
    }


def make_model(shape, precision, smoothing):
    for side, size in (("src", shape["vocabulary"]), ("tgt", shape["outputs"])):
        Path(side).write_text("".join(f"w{index}\t1\n" for index in range(SPECIALS, size)))
    config = TrainConfig(
        data={"corpus": {"path_src": "src", "path_tgt": "tgt"}},
        src_vocab="src",
        tgt_vocab="tgt",
        vocab_size_multiple=1,
        report_every=10**6,
        src_vocab_size=10**6,
        tgt_vocab_size=10**6,
        model={
            "hidden_size": shape["width"],
            "share_decoder_embeddings": True,
            "generator_bias": False,
            **(lstm if shape["style"] == "lstm" else transformer)(shape),
        },
        training={
            "optim": "adamw",
            "learning_rate": 1e-3,
            "param_init_method": "xavier_uniform",
            "dropout": [shape["dropout"]],
            "attention_dropout": [0.0],
            "label_smoothing": smoothing,
            "normalization": "tokens",
            "log_attention_entropy": False,
            "self_attn_backend": "pytorch",
            **precision,
        },
    )
    configure_process(config, -1)
    context = TrainingInitializer(config).initialize()
    config, vocabs = context.config, context.vocabs
    model = get_model_class(config.model).for_training(
        config.model, vocabs, config.training, metadata=None, device_id=-1
    )
    return config, model, vocabs


def make_trainer(*settings):
    config, model, vocabs = make_model(*settings)
    return build_trainer(config, -1, model, vocabs, Optimizer.from_config(model, config)), vocabs


def by_length(batches):
    """The same pairs in as many batches, each of like lengths."""
    pairs = sorted((pair for batch in batches for pair in batch), key=lambda pair: max(map(len, pair)))
    total, seen, regrouped = sum(len(target) for _, target in pairs), 0, [[] for _ in batches]
    for pair in pairs:
        regrouped[seen * len(batches) // total].append(pair)
        seen += len(pair[1])
    return random.Random(0).sample(regrouped, len(regrouped))


def speed(trainer, vocabs, batches):
    pad = vocabs["tgt"][vocabs["specials"]["pad_token"]]

    def ids(tokens):
        return [0 if token == pad else token for token in tokens]

    def tensors(batch):
        examples = [
            {"src": {"src_ids": ids(s)}, "tgt": {"tgt_ids": ids([BOS, *t])}, "cid": "", "cid_line_number": 0, "sco": 1}
            for s, t in batch
        ]
        return tensorify(vocabs, list(zip(examples, range(len(batch)), strict=True)), torch.device("cpu")), 0

    prepared = [tensors(batch) for batch in batches]
    began = time.perf_counter()
    trainer.train(iter(prepared), train_steps=0)
    return sum(len(target) for batch in batches for _, target in batch) / (time.perf_counter() - began)


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    warm_up, timed = job["batches"][: job["warm_up"]], job["batches"][job["warm_up"] :]
    speeds, trainers = {}, {}
    for name, precision in PRECISIONS.items():
        if name == "float32" or torch.cpu._is_avx512_bf16_supported():
            trainers[name] = make_trainer(job["model"], precision, job["smoothing"])
            speed(*trainers[name], by_length(warm_up))
            speeds[name] = speed(*trainers[name], by_length(timed))
    best = max(speeds, key=speeds.get)
    results = {f"Eole, sorted by length, {name}": value for name, value in speeds.items()}
    print(json.dumps(results | {"Eole, same batches, fastest precision": speed(*trainers[best], timed)}))


if __name__ == "__main__":
    main()
