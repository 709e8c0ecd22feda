"""Beam 5 with CTranslate2 in float32, a batch on each core: ct2_translate.py MODEL < input"""

import os
import sys

sys.modules["torch"] = sys.modules["transformers"] = None  # it imports them if it can, and needs neither

import ctranslate2  # noqa: E402
import sentencepiece  # noqa: E402

pieces, cores = sentencepiece.SentencePieceProcessor(f"{sys.argv[1]}/pieces.model"), len(os.sched_getaffinity(0))
translator = ctranslate2.Translator(sys.argv[1], compute_type="float32", inter_threads=cores, intra_threads=1)
sources = pieces.encode([line.strip() for line in sys.stdin], out_type=str)
for result in translator.translate_batch(sources, beam_size=5, max_batch_size=32, disable_unk=True):
    print(pieces.decode(result.hypotheses[0]))
