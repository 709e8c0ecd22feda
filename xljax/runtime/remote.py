"""Files at `gs://` URLs. Text and token stores are read from a local disk, so they are copied to one."""

import contextlib
import os
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from xljax.errors import InputError
from xljax.runtime.files import PathLike, atomic, cache_dir, is_url, user_path, write_bytes
from xljax.runtime.progress import log
from xljax.runtime.run_folder import CHECKPOINTS, EVENTS

_PROTOCOLS = ("gs", "file")  # the second stands in for the first
_LEASE = ".lease"
_BEAT_SECONDS = 10  # between renewals of a lease; after three that are missed, it is free


def input_path(name: PathLike, *, deep: bool = False) -> Path:
    """A file or folder to be read. A URL is copied into the user's cache: with `deep`, a run's subfolders too."""
    if not is_url(name):
        return user_path(name)
    store = _Store(str(name))
    local = cache_dir("remote") / store.root.lstrip("/")
    with FileLock(cache_dir("remote") / ".lock"), store.reached():
        if store.files.isfile(store.root):
            store, local, names = _Store(store.url.rpartition("/")[0]), local.parent, [local.name]
            result = local / names[0]
        else:
            names, result = [n for n in store.names(deep, (CHECKPOINTS, EVENTS, "data")) if n != _LEASE], local
            if not names:
                raise InputError(f"{name}: no such file or folder; check the path")
            for stamp in list(local.glob("**/.*.stamp" if deep else ".*.stamp")):
                if (copy := stamp.with_name(stamp.stem[1:])).relative_to(local).as_posix() not in names:
                    stamp.unlink()
                    copy.unlink(missing_ok=True)
        for found in names:
            copy = local / found
            stamp, version = copy.with_name(f".{copy.name}.stamp"), str(store.files.ukey(store.path(found))).encode()
            if not (copy.exists() and stamp.exists() and stamp.read_bytes() == version):
                store.download(found, copy)
                write_bytes(stamp, version)
    return result


class Mirror:
    """Keeps a remote folder like a local one, for the one job that holds its lease. Checkpoints go there directly."""

    def __init__(self, url: str, local: Path) -> None:
        self._store, self._local, self._lock = _Store(url), local, threading.Lock()
        self._sent: dict[str, tuple[int, int]] = {}
        self._owner, self._held = uuid.uuid4().hex, False

    def names(self) -> list[str]:
        with self._store.reached():
            return [name for name in self._store.names(True, (CHECKPOINTS, EVENTS)) if name != _LEASE]

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Copies the folder here, and then sends changes back: now and then, and at the end."""
        ended = threading.Event()

        def repeat(work: Any) -> None:
            while not ended.wait(_BEAT_SECONDS):
                # A failure that lasts is raised by the next `publish` that training waits for.
                with contextlib.suppress(OSError, InputError):
                    work()

        # Apart, so that a long upload can't let the lease run out.
        renewing, publishing = (threading.Thread(target=repeat, args=[work]) for work in (self._renew, self.publish))
        with self._store.reached():
            self._take_lease()
        renewing.start()
        try:
            with self._store.reached():
                for name in self.names():
                    self._store.download(name, self._local / name)
            self._sent = self._versions()
            publishing.start()
            try:
                yield
            finally:
                self.publish()
        finally:
            ended.set()
            for thread in filter(threading.Thread.is_alive, (renewing, publishing)):
                thread.join()
            if self._held:
                self._store.files.rm_file(self._store.path(_LEASE))

    def publish(self) -> None:
        """In the order in which they were written, since a stage's last file says that it is done."""
        with self._lock, self._store.reached():
            if not self._held:
                raise InputError(f"another job has taken over {self._store.url}; wait for it, or write elsewhere")
            versions = self._versions()
            for name in sorted(versions, key=versions.__getitem__):
                if versions[name] != self._sent.get(name) and (self._local / name).exists():
                    self._store.upload(self._local / name, name)
                    self._sent[name] = versions[name]
            # A file that has moved since it was listed is sent, and its old copy removed, the next time.
            if versions.keys() <= self._sent.keys():
                for name in self._sent.keys() - versions.keys():
                    self._store.files.rm_file(self._store.path(name))
                    del self._sent[name]

    def _versions(self) -> dict[str, tuple[int, int]]:
        found = {}
        for name in local_names(self._local):
            with contextlib.suppress(FileNotFoundError):
                status = (self._local / name).stat()
                found[name] = status.st_mtime_ns, status.st_size
        return found

    def _take_lease(self) -> None:
        """A live job's lease keeps changing, so no clocks need to agree."""
        if seen := self._lease():
            log.info("Waiting to see whether the last job in %s is alive", self._store.url)
        for _ in range(12 if seen else 0):
            time.sleep(_BEAT_SECONDS / 4)
            if (now := self._lease()) and now != seen:
                raise InputError(f"another process is training in {self._store.url}; wait for it, or write elsewhere")
            if not now:
                break
        self._store.files.makedirs(self._store.root, exist_ok=True)
        self._write_lease()
        self._held = True

    def _renew(self) -> None:
        with self._store.reached():
            self._held = self._held and self._lease().partition(" ")[0] in ("", self._owner)
            if self._held:
                self._write_lease()

    def _lease(self) -> str:
        try:
            return self._store.files.cat_file(self._store.path(_LEASE)).decode()
        except FileNotFoundError:
            return ""

    def _write_lease(self) -> None:
        self._store.files.pipe_file(self._store.path(_LEASE), f"{self._owner} {time.time_ns()}".encode())


def local_names(folder: Path, skipped: tuple[str, ...] = (CHECKPOINTS,)) -> Iterator[str]:
    """The files under a run folder, less locks and unfinished writes."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skipped]
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in files if not name.startswith("."))


class _Store:
    def __init__(self, url: str) -> None:
        import fsspec

        protocol, _, path = url.partition("://")
        if protocol not in _PROTOCOLS or ".." in path.split("/"):
            raise InputError(f"{url} can't be opened; give a local path or a plain gs://BUCKET/PATH")
        self.url, self.root = url.rstrip("/"), path.rstrip("/")
        try:
            self.files = fsspec.filesystem(protocol, use_listings_cache=False)
        except ImportError:
            raise InputError(f"{url} needs Google Cloud Storage; run `pip install 'xljax[gcs]'`") from None

    @contextlib.contextmanager
    def reached(self) -> Iterator[None]:
        """Each store has its own exceptions."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise OSError(f"{self.url}: {type(error).__name__}: {error}") from error

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def names(self, deep: bool, skipped: tuple[str, ...]) -> list[str]:
        found = self.files.find(self.root, maxdepth=None if deep else 1)
        names = (PurePosixPath(path).relative_to(self.root) for path in found if not path.endswith("/"))
        return [str(name) for name in names if name.parts and not {"..", *skipped} & set(name.parts[:-1])]

    def download(self, name: str, path: Path) -> None:
        with atomic(path) as scratch:
            self.files.get_file(self.path(name), str(scratch))

    def upload(self, path: Path, name: str) -> None:
        self.files.makedirs(self.path(name).rpartition("/")[0], exist_ok=True)
        self.files.put_file(str(path), self.path(name))
