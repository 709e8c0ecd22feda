"""The options that make a command one process of many."""

import argparse
import contextlib
import os
from collections.abc import Iterator

from xljax.errors import InputError


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several hosts", "Each runs the same command. Without these, nothing is probed.")
    group.add_argument("--distributed", action="store_true", help="find the others: Cloud TPU, GKE, Slurm or Open MPI")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or name the address of process 0,")
    group.add_argument("--processes", type=int, metavar="N", help="their count,")
    group.add_argument("--process-id", type=int, metavar="I", help="and which this is, from 0")


@contextlib.contextmanager
def joined(arguments: argparse.Namespace) -> Iterator[bool]:
    """Yields whether this is the host that prints results."""
    named = coordinator, processes, process_id = arguments.coordinator, arguments.processes, arguments.process_id
    if named == (None, None, None) and not arguments.distributed:
        yield True
        return
    if named != (None, None, None):
        if None in named or not 0 <= process_id < processes:
            raise InputError("give --coordinator=HOST:PORT, --processes=N and a --process-id below N, all three")
        if not coordinator.rpartition(":")[0] or not coordinator.rpartition(":")[2].isdecimal():
            raise InputError(f"--coordinator is {coordinator!r}; write HOST:PORT")
    from xljax.runtime import cluster, hosts

    # Gloo, which joins CPUs, prints to stdout, and that is for results.
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        cluster.join(*named)
        with cluster.together():
            yield hosts.is_first()
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
