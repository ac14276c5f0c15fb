"""Slurm job arrays, through submitit. Nothing here needs Slurm's accounting."""

import getpass
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from relab_engine.errors import InputError
from relab_engine.files import private_folder
from relab_engine.runs.folder import RunFolder
from relab_engine.spec.slurm import SlurmSpec, megabytes, minutes


def check_available(folder: Path) -> None:
    from importlib.util import find_spec

    if not find_spec("submitit"):
        raise InputError(
            '[slurm] needs submitit. In relab\'s source folder, run: pip install ".[slurm]"',
            ("slurm",),
        )
    if not shutil.which("sbatch"):
        raise InputError(
            "[slurm] is set, but this machine has no sbatch. Use --local to run here.", ("slurm",)
        )
    if any(character in str(folder) for character in "%\\\n\r'\""):
        raise InputError(
            f"{folder}: Slurm cannot take a path with %, \\, a quote or a line break.", ("output",)
        )


def submit(
    settings: SlurmSpec, folder: Path, jobs: Sequence[Callable[[], None]], last: Callable[[], None]
) -> list[str]:
    """Submits an array, and one job for when all of it has ended in any way. Returns their IDs."""
    import submitit

    ids: list[str] = []
    umask = os.umask(0o077)
    try:
        for calls in filter(None, (jobs, [last])):
            executor = submitit.SlurmExecutor(private_folder(folder))
            executor.update_parameters(
                job_name="relab",
                partition=settings.partition,
                account=settings.account,
                time=minutes(settings.time),
                mem=f"{megabytes(settings.memory)}M",
                cpus_per_task=settings.cores,
                array_parallelism=settings.jobs,
                signal_delay_s=10,
                wckey=None,
                use_srun=False,
                stderr_to_stdout=True,
                dependency=f"afterany:{ids[0]}" if ids else None,
            )
            ids.append(executor.submit_array(list(calls))[0].job_id.partition("_")[0])
    except submitit.core.utils.FailedJobError as error:
        cancel(ids)
        raise InputError(
            f"Slurm refused the job. Check [slurm].\n{str(error).strip()}", ("slurm",)
        ) from None
    finally:
        os.umask(umask)
    return ids


@contextmanager
def in_job(path: Path, umask: int) -> Iterator[RunFolder]:
    """Gives reports the user's umask, and undoes submitit's ignoring of SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # the warning before the time limit
    os.umask(umask)
    try:
        yield RunFolder(path)
    finally:
        os.umask(0o077)  # submitit goes on to write any error, which can name subjects


def any_alive(ids: list[str]) -> bool:
    """If Slurm does not answer, the jobs are presumed alive."""
    if not ids or not shutil.which("squeue"):
        return False
    command = ["squeue", "--noheader", "--name=relab", f"--user={getpass.getuser()}", "--format=%F"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return answer.returncode != 0 or not set(ids).isdisjoint(answer.stdout.split())


def cancel(ids: list[str]) -> None:
    for job in reversed(ids):  # the last job first, or it would submit the others again
        subprocess.run(["scancel", str(int(job))], capture_output=True, check=False)
