"""Writes that a crash or a full disk cannot leave half done."""

import contextlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from xljax.errors import InputError

PathLike = str | os.PathLike[str]


def is_url(path: PathLike) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", os.fspath(path)) is not None


def user_path(path: PathLike) -> Path:
    """A local path as a user typed it, made absolute."""
    if is_url(path):
        raise InputError(f"{path} must be a local path here")
    return Path(path).expanduser().resolve()


def absolute_name(path: PathLike) -> str:
    """The same for a path that may be a URL."""
    return os.fspath(path).rstrip("/") if is_url(path) else str(user_path(path))


def cache_dir(name: str) -> Path:
    """A folder in the user's own cache, which `XLJAX_CACHE` moves."""
    root = user_path(os.environ.get("XLJAX_CACHE") or platformdirs.user_cache_dir("xljax"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block has written it whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode())


def write_arrays(path: Path, arrays: Mapping[str, Any], notes: dict[str, str] | None = None) -> None:
    # Not at the top, since `xljax --help` imports this module.
    import numpy as np
    from safetensors.numpy import save

    # `save_file` would make a file that only its owner can read.
    write_bytes(path, save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, notes))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
