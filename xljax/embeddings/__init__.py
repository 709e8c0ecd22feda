"""Word vectors: their files, and mapping them into one space."""

from xljax.embeddings.alignment import MappingSettings
from xljax.embeddings.dictionary import Dictionary
from xljax.embeddings.linear import normalise, procrustes, reweight
from xljax.embeddings.mapping import map_vectors
from xljax.embeddings.neighbours import csls
from xljax.embeddings.shared_space import SharedSpace
from xljax.embeddings.vector_files import read_vectors, write_vectors
from xljax.embeddings.vectors import Vectors

__all__ = [
    "Dictionary",
    "MappingSettings",
    "SharedSpace",
    "Vectors",
    "csls",
    "map_vectors",
    "normalise",
    "procrustes",
    "read_vectors",
    "reweight",
    "write_vectors",
]
