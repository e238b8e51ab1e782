"""A PSI/J executor: `psij.JobExecutor.get_instance("tutti")`."""

from __future__ import annotations

import logging
import shutil
import tempfile
import threading
import time
from pathlib import Path

import psij
from psij.staging import StageOutFlags

# PSI/J loads this file by its path, so the imports cannot be relative.
import tutti
from tutti._psij_spec import description_of

_POLL_SECONDS = 0.5
_STATES = {
    "running": psij.JobState.ACTIVE,
    "completed": psij.JobState.COMPLETED,
    "cancelled": psij.JobState.CANCELED,
}
_OCCASIONS = {"completed": StageOutFlags.ON_SUCCESS, "cancelled": StageOutFlags.ON_CANCEL}


class TuttiExecutorConfig(psij.JobExecutorConfig):
    """For a client other than the one from TUTTI_URL and TUTTI_TOKEN."""

    def __init__(self, client: tutti.Client | None = None) -> None:
        super().__init__()
        self.client = client


def _stage_out(spec: psij.JobSpec | None, job: tutti.Job) -> None:
    """A file comes from the first part that has it."""
    occasion = _OCCASIONS.get(job.state, StageOutFlags.ON_ERROR)
    wanted = [each for each in (spec and spec.stage_out) or () if each.flags & occasion]
    if not wanted:
        return
    with tempfile.TemporaryDirectory() as folder:
        if job.outputs():
            job.fetch(folder)
        for each in wanted:
            found = [path for part in job.parts if (path := Path(folder, part.name, each.source)).exists()]
            target = Path(each.target.path)
            if found:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copytree(found[0], target, dirs_exist_ok=True) if found[0].is_dir() else shutil.copy(
                    found[0], target
                )
            elif job.state == "completed" and not each.flags & StageOutFlags.IF_PRESENT:
                raise FileNotFoundError(f"the job has left no {each.source}")


def _status_of(spec: psij.JobSpec | None, job: tutti.Job | None) -> psij.JobStatus:
    if job is None:
        return psij.JobStatus(psij.JobState.FAILED, message="the broker has no such job")
    if not job.has_ended:
        return psij.JobStatus(_STATES.get(job.state, psij.JobState.QUEUED), message=job.reason)
    try:
        _stage_out(spec, job)
    except (OSError, tutti.Refused) as error:
        return psij.JobStatus(
            psij.JobState.FAILED, message=f"cannot stage out: {error}", exit_code=job.exit_code
        )
    return psij.JobStatus(
        _STATES.get(job.state, psij.JobState.FAILED), message=job.reason, exit_code=job.exit_code
    )


class TuttiJobExecutor(psij.JobExecutor):
    def __init__(self, url: str | None = None, config: psij.JobExecutorConfig | None = None) -> None:
        super().__init__(url, config or TuttiExecutorConfig())
        self._client: tutti.Client = getattr(config, "client", None) or tutti.Client(url)
        self._lock = threading.Lock()
        self._watched: dict[psij.Job, int] = {}
        self._is_polling = False

    def submit(self, job: psij.Job) -> None:
        spec = self._check_job(job)
        try:
            # With the job's own id as the key, submitting it again after a transient failure is safe.
            made = self._client.submit(description_of(spec), key=f"psij-{job.id}")
        except Exception as error:
            job.executor = None
            if isinstance(error, tutti.Refused) and error.status in (400, 422):
                raise psij.InvalidJobException(str(error)) from error
            if isinstance(error, tutti.Error):
                raise psij.SubmitException(str(error), error, isinstance(error, tutti.Unreachable)) from error
            raise
        job._native_id = made.id
        self._set_job_status(job, psij.JobStatus(psij.JobState.QUEUED))
        self._watch(job, made.id)

    def cancel(self, job: psij.Job) -> None:
        if job.native_id is None:
            raise psij.SubmitException("the job has not been submitted")
        try:
            self._client.cancel(job.native_id)
        except tutti.Error as error:
            raise psij.SubmitException(str(error), error, isinstance(error, tutti.Unreachable)) from error

    def list(self) -> list[str]:
        return [str(job.id) for job in self._client.jobs(user=self._client.request("GET", "whoami")["user"])]

    def attach(self, job: psij.Job, native_id: str) -> None:
        if job.status.state != psij.JobState.NEW or not native_id.isdecimal():
            raise psij.InvalidJobException(
                "only a new job can be attached, and only to the id of a Tutti job"
            )
        job.executor, job._native_id = self, native_id
        self._watch(job, int(native_id))

    def _watch(self, job: psij.Job, native_id: int) -> None:
        with self._lock:
            self._watched[job] = native_id
            if not self._is_polling:
                threading.Thread(target=self._poll, name="tutti-psij", daemon=True).start()
            self._is_polling = True

    def _poll(self) -> None:
        while True:
            with self._lock:
                self._watched = {job: each for job, each in self._watched.items() if not job.status.final}
                watched = dict(self._watched)
                self._is_polling = bool(watched)
            if not watched:
                return
            try:
                latest = {job.id: job for job in self._client.jobs(*watched.values())}
                for job, native_id in watched.items():
                    self._set_job_status(job, _status_of(job.spec, latest.get(native_id)))
            except tutti.Error as error:
                logging.getLogger(__name__).warning("cannot learn how the jobs stand: %s", error)
            time.sleep(_POLL_SECONDS + len(watched) / 1000)
