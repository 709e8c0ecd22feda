"""Joining the other hosts of a job, and leaving it so that none is left waiting."""

import contextlib
import ipaddress
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator

import jax

from xljax.errors import InputError, Preempted, exit_status, report
from xljax.runtime import hosts
from xljax.runtime.progress import log

_HEARTBEAT_SECONDS = 30  # of silence, after which a host counts as dead
_GRACE_SECONDS = 4  # for the other hosts to meet the same failure by themselves
_FAILURES, _LEFT = "xljax-failures", "xljax-left"


def join(coordinator: str | None = None, processes: int | None = None, process_id: int | None = None) -> None:
    """Given nothing, JAX looks for Cloud TPU, Kubernetes, Slurm or Open MPI. Given all three, it probes nothing."""
    # JAX would swallow SIGTERM in every stage. The training loop handles it, and elsewhere it should end the job.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator if coordinator and _is_loopback(coordinator) else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        )
    except ValueError as error:
        raise InputError(f"no cluster was found ({error}); give --coordinator, --processes and --process-id") from None
    if not hosts.is_first():
        log.setLevel(logging.ERROR)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """If the block fails on any host, every host says why, and exits with the same status.

    JAX ends the others when a process dies, but not when one raises an exception and then waits for them at its exit.
    """
    client, ended, leaving = hosts.coordinator(), threading.Event(), threading.Lock()
    index, others = hosts.index(), hosts.count() - 1

    def leave(why: BaseException | str, status: int) -> None:
        leaving.acquire()  # and never released, so that only the first cause is told
        report(why)
        sys.stdout.flush()
        sys.stderr.flush()
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            if index:
                client.key_value_set(f"{_LEFT}/{index}", "")
            else:
                # The first host holds the coordinator, and JAX aborts any host that outlives it.
                deadline = time.monotonic() + _HEARTBEAT_SECONDS / 2
                while len(client.key_value_dir_get(_LEFT)) < others and time.monotonic() < deadline:
                    time.sleep(0.1)
                time.sleep(1)
        os._exit(status)

    def watch() -> None:
        while not ended.wait(1):
            if (failures := client.key_value_dir_get(_FAILURES)) and not ended.wait(_GRACE_SECONDS):
                leave(*json.loads(failures[0][1]))

    name, watcher = f"host {index}", threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Preempted:
        raise
    except BaseException as error:
        ended.set()
        notice = [f"{name} failed: {str(error) or type(error).__name__}", exit_status(error)]
        try:
            client.key_value_set(f"{_FAILURES}/{name}", json.dumps(notice))
            client.wait_at_barrier("xljax-failed", 1000 * (_GRACE_SECONDS + 3))
        except jax.errors.JaxRuntimeError:
            leave(error, exit_status(error))
        raise
    finally:
        ended.set()
        watcher.join()


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with contextlib.suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False
