"""Files at `gs://` URLs. Text and token stores are read from a local disk, so they are copied to one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from filelock import FileLock

from xljax.errors import InputError
from xljax.runtime.files import PathLike, atomic, cache_dir, is_url, user_path, write_bytes
from xljax.runtime.run_folder import CHECKPOINTS, EVENTS

_PROTOCOLS = ("gs", "file")  # the second stands in for the first
LEASE = ".lease"


def input_path(name: PathLike, *, deep: bool = False) -> Path:
    """A file or folder to be read. A URL is copied into the user's cache: with `deep`, a run's subfolders too."""
    if not is_url(name):
        return user_path(name)
    store = Store(str(name))
    local = cache_dir("remote") / store.root.lstrip("/")
    with FileLock(cache_dir("remote") / ".lock"), store.reached():
        if store.files.isfile(store.root):
            store, local, names = Store(store.url.rpartition("/")[0]), local.parent, [local.name]
            result = local / names[0]
        else:
            names, result = [n for n in store.names(deep, (CHECKPOINTS, EVENTS, "data")) if n != LEASE], local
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


class Store:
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
