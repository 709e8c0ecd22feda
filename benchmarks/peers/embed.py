"""Trains one peer's skip-gram at its defaults on every core: embed.py fasttext|gensim TEXT OUT.vec"""

import os
import sys
from pathlib import Path

peer, text, out = sys.argv[1:]
cores = len(os.sched_getaffinity(0))
if peer == "fasttext":
    import fasttext

    model = fasttext.train_unsupervised(text, "skipgram", dim=300, epoch=5, thread=cores, verbose=0)
    with Path(out).open("w") as file:
        print(len(model.words), 300, file=file)
        for word in model.words:
            print(word, *(f"{number:.5g}" for number in model.get_word_vector(word)), file=file)
else:
    from gensim.models import FastText

    # Its own subsampling threshold of 1e-3 keeps more words than fastText's, and would be slower.
    model = FastText(corpus_file=text, sg=1, vector_size=300, epochs=5, workers=cores, sample=1e-4)
    model.wv.save_word2vec_format(out)
