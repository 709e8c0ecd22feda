"""BERT's states on disk, found by sentence, and shared by every run of this user."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from xljax.pretrained.frozen_bert import FrozenBert
from xljax.runtime import hosts
from xljax.runtime.files import atomic, cache_dir
from xljax.runtime.progress import log, progress

_SHARD_PIECES, _MOST_SHARD_PIECES = 100_000, 1_000_000  # from each host, and from all


def _key(ids: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(ids.astype("<i4").tobytes(), digest_size=8).digest(), signed=True)


class StateCache:
    """Shards are written whole and never changed: `NAME.states`, then `NAME.index` with keys and offsets."""

    def __init__(self, bert: FrozenBert, limit_bytes: float) -> None:
        self._bert, self._limit = bert, limit_bytes
        self._root = cache_dir("bert")
        self._folder = self._root / f"{bert.fingerprint}-layer{bert.model.layers}-{bert.model.dtype}"
        self._shards: dict[Path, np.ndarray] = {}
        self._places: dict[int, tuple[Path, int]] = {}

    def states(self, sentences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """`FrozenBert.states`, which runs only for sentences that aren't on disk."""
        places = [self._places.get(_key(ids)) for ids in sentences]
        missing = [ids for ids, place in zip(sentences, places, strict=True) if place is None]
        fresh = iter(self._bert.states(missing) if missing else ())
        return [
            next(fresh) if place is None else self._shards[place[0]][place[1] : place[1] + len(ids)]
            for ids, place in zip(sentences, places, strict=True)
        ]

    def fill(self, sentences: Iterable[np.ndarray]) -> None:
        """Stores those of `sentences` that are new, for as long as the limit allows.

        The hosts divide the work, and each keeps all of it, since any sentence may come in its rows.
        """
        wanted = {_key(ids): ids for ids in sentences}
        with FileLock(self._root / "lock"):
            for index in self._folder.glob("*.index"):
                if index.with_suffix(".states").exists() and not wanted.keys().isdisjoint(np.load(index)[0].tolist()):
                    self._open(index.with_suffix(".states"))
        lacking = set().union(*hosts.from_all(wanted.keys() - self._places.keys()))
        missing = [ids for key, ids in wanted.items() if key in lacking]
        shard_of = np.cumsum([len(ids) for ids in missing]) // min(_SHARD_PIECES * hosts.count(), _MOST_SHARD_PIECES)
        with progress("BERT states", len(missing)) as report:
            for members in np.split(np.arange(len(missing)), np.flatnonzero(np.diff(shard_of)) + 1) if missing else ():
                if not self._store([missing[member] for member in members]):
                    left = len(missing) - members[0]
                    log.warning(
                        "BERT's cache is full; %d sentences will be computed at each use. Raise bert.cache_gb", left
                    )
                    return
                report(members[-1] + 1)

    def _store(self, sentences: list[np.ndarray]) -> bool:
        offsets = np.cumsum([0, *map(len, sentences)])
        size = 2 * self._bert.model.width * int(offsets[-1])
        if max(hosts.from_all(sum(shard.nbytes for shard in self._shards.values()))) + size > self._limit:
            return False
        states = np.concatenate(hosts.divided(self._bert.states, sentences))
        index = np.array([[_key(ids) for ids in sentences], offsets[:-1]], np.int64)
        # Named by its sentences, so that hosts which share a cache write it once.
        path = self._folder / f"{hashlib.sha256(index.data).hexdigest()[:32]}.states"
        with FileLock(self._root / "lock"):
            if not (path.exists() and path.with_suffix(".index").exists()):
                self._evict(size)
                for target, array in ((path, states), (path.with_suffix(".index"), index)):
                    with atomic(target) as scratch, scratch.open("wb") as file:
                        np.save(file, array)
            self._open(path)
        return True

    def _open(self, path: Path) -> None:
        path.touch()
        self._shards[path] = np.asarray(np.load(path, mmap_mode="r"))
        self._places |= {key: (path, offset) for key, offset in np.load(path.with_suffix(".index")).T.tolist()}

    def _evict(self, needed: int) -> None:
        """Removes the shards that were used longest ago until `needed` more bytes fit."""
        for abandoned in self._root.glob("*/.*.partial"):
            abandoned.unlink()
        shards = sorted(self._root.glob("*/*.states"), key=lambda path: path.stat().st_mtime_ns)
        excess = sum(path.stat().st_size for path in shards) + needed - self._limit
        for path in shards:
            if excess > 0 and path not in self._shards:
                excess -= path.stat().st_size
                path.with_suffix(".index").unlink(missing_ok=True)
                path.unlink()
