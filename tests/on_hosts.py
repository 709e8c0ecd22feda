"""One host of a test: `on_hosts.py PORT ID FOLDER` runs the jobs in `FOLDER/jobs.json`, and notes its own part."""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from xljax.data.batch import Collator
from xljax.data.bitext import Bitext
from xljax.data.sampler import Sampler
from xljax.data.store import TokenStore
from xljax.data.tokenizer import Tokenizer
from xljax.experiments.config import SavedConfig, load_config
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.run import checked, run
from xljax.phrase.decoder import Decoder
from xljax.pretrained.frozen_bert import FrozenBert
from xljax.runtime import cluster, hosts
from xljax.runtime.mesh import MeshShape, make_mesh, requested
from xljax.runtime.rows import load_rows
from xljax.runtime.workspace import workspace
from xljax.serving.neural import NeuralEngine

done = Counter()


def counting(owner, method, name, amount):
    original = getattr(owner, method)

    def counted(*arguments):
        done[name] += amount(*arguments)
        return original(*arguments)

    setattr(owner, method, counted)


def do(job, keys, folder):
    if job != "skip-gram":
        return run(load_config(job, keys), folder)
    # Alone, since vectors of a few steps would never align, and mapping would try all its seeds.
    config = checked(load_config("mapping", keys))
    with requested(MeshShape(**config.mesh)), workspace(folder) as own:
        return len(Embedding(config, own, SavedConfig(own, config)).trained("en").vectors)


def far_batches():
    """From several blocks of the plan."""
    store = TokenStore.of([np.full(3 + line % 20, line, np.int32) for line in range(500)])
    sampler = Sampler([Bitext(4, [store], store, np.arange(500))], Collator(np.zeros(1)), seed=0, batch_tokens=96)
    return [sampler(step).target.tokens.tolist() for step in range(0, 1400, 200)]


def main(port, number, folder):
    counting(Tokenizer, "train", "tokenizers", lambda *_: 1)
    counting(FrozenBert, "states", "bert", lambda _, sentences: len(sentences))
    counting(NeuralEngine, "_translate", "translated", lambda *arguments: len(arguments[-1]))
    counting(Decoder, "_ranked", "searched", lambda _, candidates, count: len(candidates.text))
    cluster.join(f"127.0.0.1:{port}", 2, int(number))
    with cluster.together():
        # Of unequal sizes, one of which takes several packets, and with one host late.
        time.sleep(hosts.index())
        assert hosts.from_all(b"x" * 300_000 * hosts.index()) == [b"", b"x" * 300_000]
        assert hosts.divided(lambda own: [-item for item in own], [1, 2, 3]) == [-1, -2, -3]
        noted = {"batches": far_batches(), "once": hosts.once(os.getpid) == os.getpid()}
        load_rows(make_mesh(), 6, lambda own: noted.setdefault("own_rows", own.tolist()) and own)
        for name, (config, keys) in json.loads(Path(folder, "jobs.json").read_text()).items():
            done.clear()
            noted[name] = {"results": do(config, keys, Path(folder, name)), "done": dict(done)}
    Path(folder, f"host-{number}.json").write_text(json.dumps(noted))


if __name__ == "__main__":
    main(*sys.argv[1:])
