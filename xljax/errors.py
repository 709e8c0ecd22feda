"""The failures that the command line reports in one line."""

import signal
import sys
import traceback


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the place and the remedy."""


class DivergedError(FloatingPointError):
    """Training produced a loss or a weight that is not finite."""


class CollapsedError(RuntimeError):
    """An unsupervised model only ever copied its input."""


class Preempted(Exception):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"stopped at step {step}; the same command resumes from there")
        self.signal_number = signal_number


EXPECTED = InputError, DivergedError, CollapsedError, Preempted, KeyboardInterrupt, OSError


def report(error: BaseException | str) -> None:
    if isinstance(error, (str, *EXPECTED)):
        print("xljax:", *(str(error) or "interrupted").splitlines(), file=sys.stderr)
    else:
        traceback.print_exception(error)


def exit_status(error: BaseException) -> int:
    if isinstance(error, Preempted | KeyboardInterrupt):
        return 128 + getattr(error, "signal_number", signal.SIGINT)
    return 2 if isinstance(error, InputError) else 1
