"""One SentencePiece BPE vocabulary for all of a model's languages."""

import functools
import io
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from xljax.data.languages import Direction
from xljax.data.symbols import BOS, EOS, PAD, UNK
from xljax.data.text import clean
from xljax.runtime.workers import cpu_count

SPACE = "▁"
_FIXED_PIECES = 4 + 256
_CHARACTER_COVERAGE = 0.9995
_MERGE_DROPOUT = 0.1
_LONGEST_SAMPLE = 1000


def tag_piece(language: str) -> str:
    return f"<2{language}>"


class Tokenizer:
    """Tags are control symbols, so no text can spell one; unknown characters fall back to bytes."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def train(cls, lines: Sequence[str], size: int, targets: Collection[str]) -> "Tokenizer":
        """Learns at most `size` pieces: fewer if the text has no more, and more only if `size` is tiny."""
        lines = [line[:_LONGEST_SAMPLE] for line in lines]
        reserved = _FIXED_PIECES + len(targets)
        size = max(size, reserved + 64)
        # Characters may take most of the vocabulary. The rest are cut out, and later spelt in bytes.
        counts = Counter("".join(lines).replace(" ", ""))
        ranked = counts.most_common((size - reserved) * 3 // 4)
        covered = np.cumsum([0] + [count for _, count in ranked])
        kept = {character for character, _ in ranked[: np.searchsorted(covered, _CHARACTER_COVERAGE * counts.total())]}
        blanks = dict.fromkeys(map(ord, counts.keys() - kept), " ")
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(line.translate(blanks) for line in lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            split_digits=True,
            normalization_rule_name="identity",
            control_symbols=[tag_piece(language) for language in sorted(targets)],
            pad_id=PAD,
            bos_id=BOS,
            eos_id=EOS,
            unk_id=UNK,
            unk_surface="",
            num_threads=cpu_count(),
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return len(self._processor)

    @functools.cached_property
    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """The bytes of text, spaces aside, that each piece stands for."""
        kinds = ModelProto.SentencePiece
        sizes = [
            len(piece.piece.replace(SPACE, "").encode()) if piece.type == kinds.NORMAL else piece.type == kinds.BYTE
            for piece in self._proto().pieces
        ]
        return np.array(sizes, np.int32)

    def tag(self, language: str) -> int:
        return self.pieces.index(tag_piece(language))

    def lead(self, direction: Direction) -> int:
        """The id that starts a source."""
        return self.tag(direction.target)

    def of(self, language: str) -> "Tokenizer":
        """What cuts and joins that language's text: for subwords, the same for all."""
        return self

    def encode(self, lines: Sequence[str]) -> list[np.ndarray]:
        """Each line's ids, then EOS."""
        return [np.array(ids, np.int32) for ids in self._processor.encode(list(lines), add_eos=True)]

    def sample(self, lines: Sequence[str], rng: np.random.Generator) -> list[np.ndarray]:
        """`encode` with some merges undone, after BPE-dropout (Provilkov et al. 2020).

        SentencePiece's own sampling differs from process to process, whatever its seed.
        """
        ids = np.concatenate(self.encode(lines))
        undecided = np.ones(len(ids), bool)
        while (cut := undecided & (self._halves[ids, 0] != PAD) & (rng.random(len(ids)) < _MERGE_DROPOUT)).any():
            halves = self._halves[ids[cut]].ravel()
            ids, undecided = ids.repeat(1 + cut), cut.repeat(1 + cut)
            ids[undecided] = halves
        return np.split(ids, np.flatnonzero(ids == EOS)[:-1] + 1)

    @functools.cached_property
    def _halves(self) -> np.ndarray:
        """[piece, 2]: the two most common pieces that spell each, or PAD where no two do."""
        pieces = enumerate(self._proto().pieces)
        known = {p.piece: (index, p.score) for index, p in pieces if p.type == ModelProto.SentencePiece.NORMAL}
        halves = np.full((len(self), 2), PAD, np.int32)
        for text, (index, _) in known.items():
            cuts = [(text[:at], text[at:]) for at in range(1, len(text)) if text[:at] in known and text[at:] in known]
            if cuts:
                # A merge's score is its rank, but single characters are ranked last.
                best = max(cuts, key=lambda cut: min(known[half][1] if len(half) > 1 else 0 for half in cut))
                halves[index] = [known[half][0] for half in best]
        return halves

    def decode(self, ids: Iterable[int]) -> str:
        # Byte pieces can spell a line break, or half a character.
        return clean(self._processor.decode([int(piece) for piece in ids]).replace("\ufffd", ""))

    def extended(self, other: "Tokenizer") -> "Tokenizer":
        """This vocabulary, followed by the pieces that only `other` has."""
        model, known = self._proto(), set(self.pieces)
        last_merge = min(piece.score for piece in model.pieces)
        for piece in other._proto().pieces:
            if piece.piece not in known:
                piece.score += last_merge - 1  # so that known text is first cut as it always was
                model.pieces.append(piece)
        return Tokenizer(model.SerializeToString())

    def leading_with(self, first: Collection[str]) -> "Tokenizer":
        """The same pieces, renumbered so that `first` follow the four symbols."""
        model, pieces = self._proto(), list(self._proto().pieces)
        del model.pieces[UNK + 1 :]
        model.pieces.extend(sorted(pieces[UNK + 1 :], key=lambda piece: piece.piece not in first))
        return Tokenizer(model.SerializeToString())

    def _proto(self) -> ModelProto:
        return ModelProto.FromString(self.model)
