"""Worker processes with one BLAS thread each, which never outlive their parent."""

import ctypes
import gc
import io
import mmap
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from functools import lru_cache, partial
from itertools import islice
from multiprocessing.reduction import DupFd
from tempfile import TemporaryFile
from typing import IO, Any, Protocol, cast, runtime_checkable

from relab_engine.errors import Stopped

Progress = Callable[[str, int, int], None]  # the stage, and how many of its steps are done
type Mapper[Item, Result] = Callable[[Iterable[Item]], Iterator[tuple[Item, Result]]]

_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**60)  # mapped edges would pass for a leak
_function: Callable[[Any], Any] | Exception  # set in each worker


@runtime_checkable
class Paced(Protocol):
    """A `Progress` that also wants to know, before each step, what share of the work is behind."""

    def pace(self, share: float) -> None:
        """Of the stage's work that was to do when it began. Its steps can differ much in length."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def collect_less_often() -> None:
    """The garbage collector would take a sixth of the time that the libraries need to load."""
    gc.set_threshold(30_000)


def reuse_memory() -> None:
    """glibc then keeps freed arrays for later ones, which saves a tenth of the time."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 2**25)
        mallopt(trim_threshold, 2**27)


def usable_cores() -> int:
    """The cores of this process, by affinity and cgroup."""
    from loky import cpu_count

    return int(cpu_count())


def one_thread() -> AbstractContextManager[object]:
    """The order of a sum depends on the number of threads, and results must not."""
    return cast(AbstractContextManager[object], _thread_pools(len(sys.modules)).limit(limits=1))


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding them is slow, and a new one comes only with a new module."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def reserve_blas_buffers() -> None:
    """OpenBLAS takes them on first use, and hangs or aborts if ulimit has left no room by then."""
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    if any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits):
        import numpy as np
        from scipy.linalg.blas import dgemm  # SciPy has an OpenBLAS of its own

        block = np.ones((256, 256))
        dgemm(1.0, block @ block, block)


@contextmanager
def pool[Item, Result](
    function: Callable[[Item], Result], workers: int
) -> Iterator[Mapper[Item, Result]]:
    """Yields a map that gives (item, result) pairs as they finish. Workers start at once."""
    if workers <= 1:
        yield partial(_map_here, function)
        return
    from loky import BrokenProcessPool

    def map_there(items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
        waiting = iter(items)
        running = {executor.submit(_call, item): item for item in islice(waiting, 2 * workers)}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running |= {executor.submit(_call, item): item for item in islice(waiting, 1)}
                yield running.pop(future), future.result()

    try:
        with ExitStack() as stack:
            # Through a file: writing it to the pipe of a worker that died at start would block.
            handover = stack.enter_context(_nameless_file())
            pickle.dump(function, handover)
            handover.flush()
            # In a thread, where no interrupt can leave the pool half started.
            with ThreadPoolExecutor(1) as starter:
                executor = starter.submit(_start_pool, workers, handover, stack).result()
            yield map_there
    except BrokenProcessPool:
        raise Stopped(
            "A worker process was killed, most often for lack of memory. Finished work is kept: "
            "run the same command again, with fewer --workers if this repeats."
        ) from None


def _nameless_file() -> IO[bytes]:
    """It holds subjects' data, and vanishes with the processes however they end."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("relab"), "w+b")
    return TemporaryFile()


def _start_pool(workers: int, handover: IO[bytes], stack: ExitStack) -> Any:
    """Returns the executor, which `stack` shuts down."""
    from loky import ProcessPoolExecutor

    # A terminal signals every process, but the parent decides. Workers inherit this from birth.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    others = set(multiprocessing.active_children())
    arguments = _Inherited(handover.fileno()), os.getpid()
    executor = ProcessPoolExecutor(
        workers, initializer=_start, initargs=arguments, env=_ENVIRONMENT
    )
    try:
        with ExitStack() as streams:  # loky flushes them, and a closed one is None
            if sys.stdout is None:
                streams.enter_context(redirect_stdout(io.StringIO()))
            if sys.stderr is None:
                streams.enter_context(redirect_stderr(io.StringIO()))
            executor.submit(int)
    except Exception:  # loky cannot shut down half a pool, and Python would wait for it at exit
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()
        raise
    stack.callback(executor.shutdown, kill_workers=True)
    return executor


class _Inherited:
    """A file descriptor that stays open in the process to which it is sent at start."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __getstate__(self) -> dict[str, int]:
        return {"descriptor": DupFd(self.descriptor).detach()}


def _map_here[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    with one_thread():
        for item in items:
            yield item, function(item)


def _start(handover: _Inherited, parent: int) -> None:
    global _function
    collect_less_often()
    reuse_memory()
    try:
        threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
        reserve_blas_buffers()
        # Mapped, because all workers share one position in the file.
        with mmap.mmap(handover.descriptor, 0, access=mmap.ACCESS_READ) as pickled:
            _function = pickle.loads(pickled)
    except Exception as error:  # for the parent to explain; loky would print it and leave
        _function = error


def _call(item: Any) -> Any:
    if isinstance(_function, Exception):
        raise _function
    return _function(item)


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
