"""mBERT's last states with transformers, in batches of like lengths: bert_states.py MODEL < input"""

import sys

import torch
import transformers

native = torch.cpu._is_avx512_bf16_supported()
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModel.from_pretrained(sys.argv[1], add_pooling_layer=False)
model = model.to(torch.bfloat16 if native else torch.float32)
sentences, pieces = sorted(tokenizer([line.strip() for line in sys.stdin], truncation=True).input_ids, key=len), 0
with torch.inference_mode():
    for at in range(0, len(sentences), 32):
        batch = tokenizer.pad({"input_ids": sentences[at : at + 32]}, return_tensors="pt")
        pieces += len(model(**batch).last_hidden_state[batch.attention_mask.bool()].half())
print(pieces)
