"""Where each host works on a run folder.

The first host works in the folder itself or, if that is remote, in a copy that it keeps sending back. Every other
host starts from a copy of its own and makes the same changes to it, so all take the same branches and none waits on a
file system. Only checkpoints are written by all, to the real folder.
"""

import contextlib
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from xljax.errors import InputError
from xljax.runtime import hosts
from xljax.runtime.files import PathLike, absolute_name, is_url
from xljax.runtime.mirror import Mirror, local_names
from xljax.runtime.run_folder import CHECKPOINTS, EVENTS, require_run_or_empty

_SECONDS_TO_APPEAR = 10  # on a network file system


class _Workspace(NamedTuple):
    name: str
    local: Path
    mirror: Mirror | None


_current: ContextVar[_Workspace | None] = ContextVar("workspace", default=None)


@contextlib.contextmanager
def workspace(
    workdir: PathLike, claim: Callable[[Path], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
) -> Iterator[Path]:
    """Yields this host's folder, under `claim`. One inside another workspace is just part of that."""
    name, outer = absolute_name(workdir), _current.get()
    with contextlib.ExitStack() as stack:
        local, mirror = Path(name), None
        if outer and local.is_relative_to(outer.local):
            stack.enter_context(claim(local))
            yield local
            return
        if is_url(name) or not hosts.is_first():
            local = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xljax-run-"))).resolve()
        if is_url(name) and hosts.is_first():
            mirror = Mirror(name, local)
            require_run_or_empty(name, mirror.names())
            stack.enter_context(mirror.kept())
        stack.callback(_current.reset, _current.set(_Workspace(name, local, mirror)))
        try:
            if hosts.is_first():
                stack.enter_context(claim(local))
            if hosts.count() > 1 and not is_url(name):
                _require_shared(Path(name))
            hosts.send(local, local_names(local, (CHECKPOINTS, EVENTS)))
            yield local
        except InputError as error:
            error.args = (str(error).replace(str(local), name),)
            raise


def stored(path: Path) -> str:
    """Where a path of this host's folder really is."""
    current = _current.get()
    if current is None or not path.is_relative_to(current.local):
        return str(path)
    return "/".join([current.name, *path.relative_to(current.local).parts])


def publish() -> None:
    """Returns once all that was written so far is in the real folder."""
    if (current := _current.get()) and current.mirror:
        current.mirror.publish()


def _require_shared(folder: Path) -> None:
    token = folder / hosts.from_first(f".{uuid.uuid4().hex}")
    if hosts.is_first():
        folder.mkdir(parents=True, exist_ok=True)
        token.touch()
    try:
        hosts.meet()
        deadline = time.monotonic() + _SECONDS_TO_APPEAR
        while not token.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        if not all(seen := hosts.from_all(token.exists())):
            raise InputError(
                f"host {seen.index(False)} does not see the first host's {folder}; "
                "give a --workdir on a shared file system, or at gs://"
            )
    finally:
        if hosts.is_first():
            token.unlink()
