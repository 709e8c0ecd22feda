"""Times Eole's beam search on the weights and text that `decode_speed.py` hands over. Runs in Eole's environment."""

import json
import sys
import time
from itertools import groupby
from pathlib import Path

import torch
from eole.config.run import PredictConfig
from eole.predict import GNMTGlobalScorer, Translator
from eole_steps import make_model
from safetensors.torch import load_file

BATCH_SIZES = (16, 64)
PAD, BOS, EOS = range(3)


def load_weights(model, path, shape, gain):
    ours, width = {key.removeprefix("params/"): value for key, value in load_file(path).items()}, shape["width"]
    table = ours["embedding"]
    theirs = {
        "src_emb.embeddings.weight": table * width**0.5,
        "tgt_emb.embeddings.weight": table[: shape["outputs"]] * gain,  # which is also the output layer
        "decoder.attn.linear_in.weight": ours["decoder/source_keys/kernel"],
        "decoder.attn.linear_out.weight": ours["decoder/attentional/kernel"].T,
    }
    for layer in range(shape["encoder_layers"]):
        for name, suffix in (
            (f"encoder/forward_{layer}", f"l{layer}"),
            (f"encoder/backward_{layer}", f"l{layer}_reverse"),
        ):
            theirs |= {
                f"encoder.rnn.weight_ih_{suffix}": ours[f"{name}_input/kernel"].T,
                f"encoder.rnn.weight_hh_{suffix}": ours[f"{name}_state/kernel"].T,
                f"encoder.rnn.bias_ih_{suffix}": ours[f"{name}_bias"],
                f"encoder.rnn.bias_hh_{suffix}": torch.zeros(2 * width),
            }
    for layer in range(shape["decoder_layers"]):
        below, own = ours[f"decoder/cells_{layer}/kernel"].split(width)
        if layer == 0:
            below = torch.cat([ours["decoder/embedding_input/kernel"] * width**0.5 / gain, below])
        cell = {"weight_ih": below.T, "weight_hh": own.T, "bias_ih": ours[f"decoder/bias_{layer}"]}
        theirs |= {
            f"decoder.rnn.layers.{layer}.{k}": v for k, v in (cell | {"bias_hh": torch.zeros(4 * width)}).items()
        }
    for name, weight in model.named_parameters():
        weight.data.copy_(theirs[name])


def translate(translator, sources, size, ratio):
    outputs = [None] * len(sources)
    for length, group in groupby(sorted(range(len(sources)), key=lambda i: len(sources[i])), lambda i: len(sources[i])):
        translator.max_length = int(ratio * length) + 10
        for indices in torch.tensor(list(group)).split(size):
            ids = torch.tensor([sources[index] for index in indices])
            batch = {"src": ids, "srclen": torch.full((len(ids),), length), "left_pad": False}
            for index, (best,) in zip(indices, translator.predict_batch(batch, False)["predictions"], strict=True):
                outputs[index] = best.tolist()
    return outputs


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    config, model, vocabs = make_model(job["model"], {"compute_dtype": "fp32"}, 0.0)
    load_weights(model.eval(), job["weights"], job["model"], job["logit_gain"])
    options = PredictConfig.model_construct(
        beam_size=job["beam"], length_penalty="wu", alpha=job["length_penalty"], max_length_ratio=0, ban_unk_token=True
    )
    translator = Translator(model, vocabs, options, config.model, -1, GNMTGlobalScorer.from_config(options))
    # Our ids, in place of Eole's own for these symbols.
    translator._src_pad_idx = translator._tgt_pad_idx = PAD
    translator._tgt_bos_idx = translator._tgt_start_with = BOS
    translator._tgt_eos_idx, translator._tgt_unk_idx = [EOS], 3
    translate(translator, job["sources"][:4], 4, job["length_ratio"])
    seconds = {}
    for size in BATCH_SIZES:
        began = time.perf_counter()
        outputs = translate(translator, job["sources"], size, job["length_ratio"])
        seconds[size] = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "outputs": outputs}))


if __name__ == "__main__":
    main()
