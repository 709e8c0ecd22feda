"""Flax modules. They take plain arguments, and read and write no files."""

from xljax.data.batch import BertStates, Packed
from xljax.models.bert import Bert
from xljax.models.recurrent import Recurrent
from xljax.models.shared_encoder import SharedEncoder
from xljax.models.text_cnn import TextCnn
from xljax.models.transformer import Transformer

__all__ = ["Bert", "BertStates", "Packed", "Recurrent", "SharedEncoder", "TextCnn", "Transformer"]
