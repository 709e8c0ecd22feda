"""Runs each command in a JSON list under a 4 GB cap, and prints its exit status, stderr and seconds."""

import contextlib
import io
import json
import resource
import sys
import time

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
    from xljax.cli import main

    for command in json.load(sys.stdin):
        began = time.process_time()
        with contextlib.redirect_stderr(io.StringIO()) as error:
            status = main(command)
        print(json.dumps([status, error.getvalue(), time.process_time() - began]))
