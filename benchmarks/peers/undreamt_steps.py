"""Times UNdreaMT's own training loop, for `unmt_speed.py`. It runs in the peer's environment.

UNdreaMT was written for PyTorch 0.3. Today's needs a boolean mask and a loss that can be indexed, and no longer
skips the gradients of greedy decoding or of frozen vectors by itself. Those four are mended from outside.
"""

import json
import sys
import time

import torch


def main():
    checkout, precision, warm_up = sys.argv[1:4]
    sys.argv[1:] = sys.argv[4:]
    sys.path.insert(0, checkout)
    from undreamt import data, train
    from undreamt.translator import Translator

    def mend(owner, name, after=lambda result: result, around=lambda function: function):
        function = around(getattr(owner, name))
        setattr(owner, name, lambda *arguments, **options: after(function(*arguments, **options)))

    autocast = torch.autocast("cpu", enabled=precision == "bfloat16")
    mend(Translator, "mask", lambda mask: mask if mask is None else mask.bool())
    mend(Translator, "score", lambda loss: loss.view(1), autocast)
    mend(Translator, "greedy", around=lambda function: torch.no_grad()(autocast(function)))
    mend(data, "read_embeddings", lambda found: (found[0].requires_grad_(False), found[1]))

    updates, step = [], train.Trainer.step

    def timed(trainer):
        began, before = time.perf_counter(), trainer.trg_word_count
        step(trainer)
        updates.append((trainer.trg_word_count - before, time.perf_counter() - began))

    train.Trainer.step = timed
    train.main_train()
    print(json.dumps([sum(column) for column in zip(*updates[4 * int(warm_up) :], strict=True)]))


if __name__ == "__main__":
    main()
