"""Stack decoding (Koehn 2004), with Moses' model: the same derivations are allowed, and they score the same.

Stack k holds the best hypotheses that cover k source words, and is filled at one go from the stacks before it,
their best first. Its worst score soon rises, and an option is then scored only if what is hoped of it is higher.
"""

from typing import NamedTuple

import numpy as np

from xljax.phrase.language_model import NO_CONTEXT, advance
from xljax.phrase.sentences import END, START
from xljax.phrase.table import NONE
from xljax.runtime.kernels import inlined, kernel

MAX_DISTORTION = 24  # a hypothesis' coverage, last place and language model state then fit one integer
_MEMO_BITS = 15
_HASH_FACTOR = 0x5851F42D4C957F2D
# All words before `gap` are covered, and bit i of `mask` says whether word gap + i is. `outlook` is the score with
# the estimate for the other words. `written` is a hash of its words in an n-best search, and otherwise 0.
_HYPOTHESIS = np.dtype(
    [("score", "f8"), ("outlook", "f8"), ("written", "i8")]
    + [(name, "i4") for name in ("gap", "mask", "start", "end", "state", "row", "parent")],
    align=True,
)
_MEMO = np.dtype([("key", "i8"), ("score", "f4"), ("state", "i4")])


class Model(NamedTuple):
    words: np.ndarray  # of the language model
    nodes: np.ndarray
    options: np.ndarray
    offsets: np.ndarray  # where each phrase's options start
    estimates: np.ndarray  # of each phrase's best
    targets: np.ndarray  # the words of the options' rows
    target_offsets: np.ndarray
    fluency: float  # the language model's weight
    distortion: float
    limit: int  # of a jump
    distinct: bool  # whether hypotheses that have written different words are always kept apart


class Workspace(NamedTuple):
    hypotheses: np.ndarray  # a stack's are together, in no order
    ranking: np.ndarray  # [stack, rank] of hypotheses
    sizes: np.ndarray
    totals: np.ndarray  # [rank] what the stack being filled is ranked by
    keys: np.ndarray  # [rank] equal for hypotheses that nothing later can tell apart
    futures: np.ndarray  # [start, length] the estimate for some words
    tails: np.ndarray  # [start] and for all from there on
    gains: np.ndarray  # [start, length - 1] how much more than that is hoped of the phrase there
    memo: np.ndarray  # recent answers of the language model

    @classmethod
    def of(cls, words: int, longest_phrase: int, beam: int, limit: int) -> "Workspace":
        stacks = words + 1
        return cls(
            np.zeros(stacks * beam, _HYPOTHESIS),
            np.empty((stacks, beam), np.int32),
            np.empty(stacks, np.int32),
            np.empty(beam),
            np.empty(beam, np.int64),
            np.empty((stacks, max(limit, longest_phrase) + 1)),
            np.empty(stacks),
            np.empty((stacks, longest_phrase)),
            np.full(2 << _MEMO_BITS, -1, np.int64).view(_MEMO),
        )


@kernel
def search(
    model: Model, space: Workspace, phrases: np.ndarray, offsets: np.ndarray, steps: np.ndarray, scores: np.ndarray
) -> None:
    """A sentence's derivation of each rank ends its part of `steps[rank]`: the row and first token of each phrase."""
    for sentence in range(scores.shape[1]):
        first, length = offsets[sentence], offsets[sentence + 1] - offsets[sentence]
        own = phrases[first : first + length]
        _estimate_futures(model, space, own)
        empty = space.hypotheses[0]
        empty.score, empty.outlook = 0.0, space.tails[0]
        empty.state = _advance(model, space, NO_CONTEXT, START)[1]
        space.ranking[0, 0], space.sizes[0] = 0, 1
        for covered in range(1, length + 1):
            _fill(model, space, own, covered)
        for rank in range(min(len(scores), space.sizes[length])):
            at, place = space.ranking[length, rank], first + length
            scores[rank, sentence] = space.hypotheses[at].score
            while at > 0:
                place -= 1
                hypothesis = space.hypotheses[at]
                steps[rank, place, 0], steps[rank, place, 1] = hypothesis.row, first + hypothesis.start
                at = hypothesis.parent


@inlined
def _estimate_futures(model: Model, space: Workspace, phrases: np.ndarray) -> None:
    futures, tails, words = space.futures, space.tails, len(phrases)
    tails[words] = futures[words, 0] = 0.0
    for start in range(words - 1, -1, -1):
        futures[start, :], tails[start] = -np.inf, -np.inf
        futures[start, 0] = 0.0
        for length in range(1, phrases.shape[1] + 1):
            phrase = phrases[start, length - 1]
            space.gains[start, length - 1] = -np.inf
            if phrase == NONE:
                continue
            estimate = model.estimates[phrase]
            tails[start] = max(tails[start], estimate + tails[start + length])
            for width in range(length, min(futures.shape[1], words - start + 1)):
                futures[start, width] = max(futures[start, width], estimate + futures[start + length, width - length])
            space.gains[start, length - 1] = model.options[model.offsets[phrase]].hope - futures[start, length]


@inlined
def _future(space: Workspace, gap: int, mask: int) -> float:
    total = 0.0
    while mask:
        free = 0
        while not mask >> free & 1:
            free += 1
        total += space.futures[gap, free]
        gap += free + 1
        mask >>= free + 1
    return total + space.tails[gap]


@inlined
def _fill(model: Model, space: Workspace, phrases: np.ndarray, covered: int) -> None:
    words, beam, longest = len(phrases), len(space.totals), min(covered, phrases.shape[1])
    space.sizes[covered], bar = 0, -np.inf
    for rank in range(beam):
        for length in range(1, longest + 1):
            if rank >= space.sizes[covered - length]:
                continue
            at = space.ranking[covered - length, rank]
            parent = space.hypotheses[at]
            # Away from the first gap, a phrase must end near enough to jump back to it.
            for start in range(parent.gap, min(max(parent.gap, parent.gap + model.limit - length), words - length) + 1):
                end, span = start + length, ((1 << length) - 1) << (start - parent.gap)
                jump = abs(start - parent.end)
                # The jump back is certain, so it counts against a hypothesis at once (Moore and Quirk 2007).
                owed = model.distortion * (end - parent.gap) * (start > parent.gap)
                hope = parent.outlook + space.gains[start, length - 1] - model.distortion * jump - owed
                if hope > bar and not parent.mask & span and jump <= model.limit:
                    phrase = phrases[start, length - 1]
                    bar = _extend(model, space, covered, words, np.int64(at), start, end, span, phrase, bar)


@inlined
def _extend(
    model: Model,
    space: Workspace,
    covered: int,
    words: int,
    at: int,
    start: int,
    end: int,
    span: int,
    phrase: int,
    bar: float,
) -> float:
    """Tries a phrase's options after a hypothesis. Returns the total that the next must beat."""
    parent = space.hypotheses[at]
    gap, mask = np.int64(parent.gap), parent.mask | span
    while mask & 1:
        gap += 1
        mask >>= 1
    before = parent.score - model.distortion * abs(start - parent.end)
    future = _future(space, gap, mask)
    ahead = future - (model.distortion * abs(end - gap) if gap < words else 0.0)
    for option in model.options[model.offsets[phrase] : model.offsets[phrase + 1]]:
        if before + option.hope + ahead <= bar:
            break
        cost, state = _advance(model, space, np.int64(parent.state), np.int64(option.word))
        score = before + option.score + model.fluency * cost
        if score + option.later + ahead <= bar:
            continue
        for place in range(model.target_offsets[option.row] + 1, model.target_offsets[option.row + 1] + (gap == words)):
            word = model.targets[place] if place < model.target_offsets[option.row + 1] else END
            cost, state = _advance(model, space, state, np.int64(word))
            score += model.fluency * cost
        if score + ahead <= bar:
            continue
        key, written = (state + 1) << 31 | mask << 6 | (end - gap + 32), np.int64(0)
        if model.distinct:
            written = parent.written
            for place in range(model.target_offsets[option.row], model.target_offsets[option.row + 1]):
                written = (written + 1 + model.targets[place]) * _HASH_FACTOR
            key = written if gap == words else key ^ written
        slot = _admit(space, covered, key, score + ahead)
        if slot != NONE:
            new = space.hypotheses[slot]
            new.score, new.outlook, new.gap, new.mask = score, score + future, gap, mask
            new.start, new.end, new.state, new.row, new.parent = start, end, state, option.row, at
            new.written = written
            if space.sizes[covered] == len(space.totals):
                bar = space.totals[-1]
    return bar


@inlined
def _admit(space: Workspace, stack: int, key: int, total: float) -> int:
    """Ranks a hypothesis in place of its equal, or else of the worst. Its slot, or NONE if its equal is better."""
    ranking, totals, keys, size = space.ranking[stack], space.totals, space.keys, space.sizes[stack]
    rank = -1
    for other in range(size):
        rank += (other + 1) * (keys[np.uint64(other)] == key)  # one at most; as a sum, this is vectorised
    if rank >= 0 and totals[rank] >= total:
        return NONE
    if rank < 0 and size < len(totals):
        ranking[size] = stack * len(totals) + size
        space.sizes[stack] = size = size + 1
    rank = size - 1 if rank < 0 else rank
    slot = ranking[rank]
    while rank > 0 and totals[rank - 1] < total:
        ranking[rank], totals[rank], keys[rank] = ranking[rank - 1], totals[rank - 1], keys[rank - 1]
        rank -= 1
    ranking[rank], totals[rank], keys[rank] = slot, total, key
    return slot


@inlined
def _advance(model: Model, space: Workspace, state: int, word: int) -> tuple[float, np.int64]:
    key = (state + 1) << 32 | word
    entry = space.memo[np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _MEMO_BITS)]
    if entry.key != key:
        entry.key = key
        entry.score, entry.state = advance(model.words, model.nodes, np.int64(state), np.int64(word))
    return entry.score, np.int64(entry.state)
