"""Watching and cancelling a run from another process."""

import time
from dataclasses import replace

from relab_engine.runs import slurm
from relab_engine.runs.folder import RunFolder, Status

LIVE = ("running", "queued")


def true_status(folder: RunFolder) -> Status:
    """status.json, corrected for a process that died before it could say so."""
    held = folder.is_held()
    status = folder.status()  # read second, as a run writes its last status before it lets go
    if held:
        return status if status.state == "running" else Status("running", "Preparing")
    if status.state == "running" or (status.state == "queued" and not slurm.any_alive(status.jobs)):
        return (
            replace(status, state="interrupted") if folder.status() == status else folder.status()
        )
    if status.state == "queued":  # no one process keeps count
        from relab_engine.runs.parts import Tasks

        done = len(Tasks(folder.tasks, folder.provenance()["fingerprint"]).done())
        return replace(status, done=done, updated=time.time())
    return status


def cancel(folder: RunFolder) -> None:
    """Finished work is kept. A file carries the request, so it reaches other machines too."""
    status = folder.status()
    if folder.is_held():
        folder.cancel_file.touch(0o600)
    elif status.state == "queued":
        slurm.cancel(status.jobs)
        folder.write_status(replace(status, state="interrupted"))
