"""A process that relab owns, the command or a Slurm job: its set-up, last words and exit code."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from relab_engine.errors import InputError, Stopped, explaining_no_memory, printable
from relab_engine.runs.interrupts import stopping_on_signals
from relab_engine.runs.ulimit import fit_under_ulimit
from relab_engine.workers import reuse_memory

DONE, FAULT, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_INTERRUPTED = "Interrupted. Finished work is kept: the same command resumes."


def exit_code(work: Callable[[], None], insist_on_stopping: bool = True) -> int:
    """Does the work, and turns the errors that users are meant to see into a line and a code."""
    # Processes are the parallelism, and idle BLAS threads would only take their cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reuse_memory()
    try:
        with explaining_no_memory():
            fit_under_ulimit()
            with stopping_on_signals(_leave_at_once if insist_on_stopping else None):
                work()
    except InputError as error:
        return fail(str(error), BAD_INPUT)
    except Stopped as error:
        return fail(str(error), FAULT)
    except KeyboardInterrupt:
        return fail(_INTERRUPTED, INTERRUPTED)
    return DONE


def fail(message: str, code: int) -> int:
    with suppress(OSError):  # the terminal may be gone
        print(f"relab: {printable(message)}", file=sys.stderr)
    return code


def _leave_at_once() -> None:
    """Safe, as a run folder is whole at every moment."""
    with suppress(OSError):
        os.write(2, f"relab: {_INTERRUPTED}\n".encode())  # the main thread may hold sys.stderr
    os._exit(INTERRUPTED)
