"""Records what Hugging Face's BERT computes, so that the tests can compare with it without PyTorch.

Run it where `transformers` and `torch` are installed: python tests/reference/record_bert.py
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from tiny_bert import SENTENCES, write_tiny_bert
from transformers import BertModel, BertTokenizer

recorded = {}
with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
    for label, name in (
        ("tiny", write_tiny_bert(Path(scratch))),
        ("mbert", "google-bert/bert-base-multilingual-cased"),
    ):
        tokenizer, model = BertTokenizer.from_pretrained(name), BertModel.from_pretrained(name).eval()
        for index, sentence in enumerate(SENTENCES):
            ids = tokenizer(sentence, split_special_tokens=True)["input_ids"]
            recorded[f"{label}_ids_{index}"] = np.array(ids)
            recorded[f"{label}_states_{index}"] = model(torch.tensor([ids])).last_hidden_state[0].numpy()
np.savez_compressed(Path(__file__).with_name("bert.npz"), **recorded)
