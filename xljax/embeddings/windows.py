"""Skip-gram's batches: stretches of text from all over the corpus, as a function of (seed, step)."""

import functools
from typing import Any, NamedTuple

import numpy as np

from xljax.data.ragged import padded, sorted_with_order, spans
from xljax.data.word_corpus import LINE_END
from xljax.embeddings.subwords import SubwordLayout

PIECE = 8  # subword rows that are summed in one pass
GROUP = 256  # words that are each other's negatives
ENTRY_RUN = 256  # subword rows that are updated in one pass
_STEPS_PER_EPOCH, _POSITIONS = 250, (1024, 65536)  # fewer steps learn less, and smaller ones waste time
_DAMPING = 0.25
_STRETCH = 512  # tokens
_PROBES = 8

Column = Any  # a NumPy array on the host, and a JAX one in the step


class Windows(NamedTuple):
    """Each word is listed once, so that its subwords are summed and updated once. Zeros are padding."""

    words: Column  # [slot] the distinct words
    as_negative: Column  # [slot] each one's share of the noise distribution, as this batch estimates it
    log_odds: Column  # [slot] of its share of the text, to its share of the noise
    text: Column  # [position] slots
    centres: Column  # [position] the slot that predicts the neighbours: the word itself, or in bivec its translation
    lines: Column  # [position] a number from 1 that changes where a window must stop
    piece_slots: Column  # [piece]
    piece_rows: Column  # [piece, PIECE] of the subword table
    piece_shares: Column  # [piece, PIECE]
    entry_rows: Column  # [entry] the same rows again, sorted
    entry_slots: Column  # [entry]
    entry_rates: Column  # [entry] how much of its word's update the row takes


class WindowBatches:
    def __init__(
        self,
        tokens: np.ndarray,
        counts: np.ndarray,
        layout: SubwordLayout,
        *,
        positions: int | None,
        subsample: float,
        seed: int,
        devices: int = 1,
        centres: np.ndarray | None = None,
    ) -> None:
        """A batch has about `positions` words after subsampling. Tokens past `counts` are too rare to train.

        `centres` has, for each token, the word that predicts its neighbours, if that is not the token.
        """
        self._tokens, self._centres, self._layout, self._seed = tokens, centres, layout, seed
        ratio = subsample * counts.sum() / counts
        keep = np.minimum(1, np.sqrt(ratio) + ratio) if subsample else np.ones(len(counts))
        # Rare words, and LINE_END, look up the last place.
        self._keep = np.append(keep, 0).astype(np.float32)
        kept, noise = counts * keep, np.sqrt(counts)
        self._noise_per_occurrence = (noise / kept).astype(np.float32)
        self._log_odds = np.log(kept / kept.sum() / (noise / noise.sum())).astype(np.float32)
        positions = positions or int(np.clip(kept.sum() / _STEPS_PER_EPOCH, *_POSITIONS))
        self._stretch = min(_STRETCH, max(16, positions // 16))
        self._stretches = -(-len(tokens) // self._stretch)
        self.steps_per_epoch = int(np.clip(round(kept.sum() / positions), 1, self._stretches))
        # Updates to a row that many of a batch's words share are all made at once, and would overshoot.
        present = -np.expm1(-kept / self.steps_per_epoch)
        load = np.bincount(layout.rows, present.repeat(np.diff(layout.offsets)))
        self._row_rates = (np.maximum(load, 1) ** -_DAMPING).astype(np.float32)
        self._order = functools.lru_cache(1)(self._shuffled)

        probes = map(self._plan, range(_PROBES))
        sizes = np.array([list(map(len, (b.text, b.words, b.piece_slots, b.entry_rows))) for b in probes])
        room = sizes.mean(axis=0) + 3 * sizes.std(axis=0)
        multiples = np.lcm((256, GROUP, 256, ENTRY_RUN), devices)
        self._room = ((room // multiples + 1) * multiples).astype(int).tolist()

    def prototypes(self) -> list[Windows]:
        return [self(0)]

    def __call__(self, step: int, load: object = None) -> Windows:
        """In one shape. The rare batch that is too large for it loses the end of its text.

        It is always whole, since its list of distinct words depends on all its text.
        """
        positions, slots, pieces, entries = self._room
        lengths = [size for size in (slots, positions, pieces, entries) for _ in range(3)]
        while True:
            batch = self._plan(step, positions)
            if all(len(array) <= length for array, length in zip(batch, lengths, strict=True)):
                return Windows(*map(padded, batch, lengths))
            positions = len(batch.text) * 31 // 32

    def _shuffled(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self._seed, 0, epoch]).permutation(self._stretches)

    def _plan(self, step: int, most: int | None = None) -> Windows:
        epoch, part = divmod(step, self.steps_per_epoch)
        rng = np.random.default_rng([self._seed, 1, step])
        starts = self._order(epoch)[part :: self.steps_per_epoch] * self._stretch
        lengths = np.minimum(self._stretch, len(self._tokens) - starts)
        places = spans(starts, lengths)
        tokens = self._tokens[places]
        breaks = tokens == LINE_END
        breaks[lengths.cumsum() - lengths] = True
        chances = self._keep[np.minimum(tokens, len(self._keep) - 1)]
        kept = np.flatnonzero(rng.random(len(tokens), np.float32) < chances)[:most]
        others = () if self._centres is None else (self._centres[places[kept]],)
        words, both = _distinct(np.concatenate([tokens[kept], *others]))
        text, centres = both[: len(kept)], both[len(both) - len(kept) :]
        noise = np.bincount(text, minlength=len(words)) * self._noise_per_occurrence[words]

        entries, widths = self._layout.entries(words)
        rows, pieces = self._layout.rows[entries], -(-widths // PIECE)
        cells = spans((pieces.cumsum() - pieces) * PIECE, widths)
        piece_rows, piece_shares = np.zeros(pieces.sum() * PIECE, np.int32), np.zeros(pieces.sum() * PIECE, np.float32)
        piece_rows[cells], piece_shares[cells] = rows, self._layout.shares[entries]
        slots = np.arange(len(words), dtype=np.int32)
        by_row = np.sort(rows.astype(np.int64) << 32 | slots.repeat(widths))
        return Windows(
            words=words,
            as_negative=(noise / max(noise.sum(), 1e-30)).astype(np.float32),
            log_odds=self._log_odds[words],
            text=text,
            centres=centres,
            lines=breaks.cumsum(dtype=np.int32)[kept],
            piece_slots=slots.repeat(pieces),
            piece_rows=piece_rows.reshape(-1, PIECE),
            piece_shares=piece_shares.reshape(-1, PIECE),
            entry_rows=(by_row >> 32).astype(np.int32),
            entry_slots=by_row.astype(np.int32),
            entry_rates=self._row_rates[by_row >> 32],
        )


def _distinct(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A quicker `np.unique` with its inverse."""
    ordered, order = sorted_with_order(tokens)
    first = np.diff(ordered, prepend=-1) > 0
    inverse = np.empty(len(tokens), np.int32)
    inverse[order] = first.cumsum() - 1
    return ordered[first], inverse
