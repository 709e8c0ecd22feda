"""A remote run folder, worked on in a local copy by one job at a time."""

import contextlib
import os
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xljax.errors import InputError
from xljax.runtime.progress import log
from xljax.runtime.remote import LEASE, Store
from xljax.runtime.run_folder import CHECKPOINTS, EVENTS

_BEAT_SECONDS = 10  # between renewals of a lease; after three that are missed, it is free


class Mirror:
    """Keeps a remote folder like a local one, for the one job that holds its lease. Checkpoints go there directly."""

    def __init__(self, url: str, local: Path) -> None:
        self._store, self._local, self._lock = Store(url), local, threading.Lock()
        self._sent: dict[str, tuple[int, int]] = {}
        self._owner, self._held = uuid.uuid4().hex, False

    def names(self) -> list[str]:
        with self._store.reached():
            return [name for name in self._store.names(True, (CHECKPOINTS, EVENTS)) if name != LEASE]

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
                self._store.files.rm_file(self._store.path(LEASE))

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
            return self._store.files.cat_file(self._store.path(LEASE)).decode()
        except FileNotFoundError:
            return ""

    def _write_lease(self) -> None:
        self._store.files.pipe_file(self._store.path(LEASE), f"{self._owner} {time.time_ns()}".encode())


def local_names(folder: Path, skipped: tuple[str, ...] = (CHECKPOINTS,)) -> Iterator[str]:
    """The files under a run folder, less locks and unfinished writes."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skipped]
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in files if not name.startswith("."))
