"""A Parsl provider whose blocks are Tutti jobs, so that one block can have nodes on several clusters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from parsl.jobs.states import JobState, JobStatus
from parsl.providers.base import ExecutionProvider

from .client import Client
from .errors import Error, Unreachable

_STATES = {
    "running": JobState.RUNNING,
    "completed": JobState.COMPLETED,
    "failed": JobState.FAILED,
    "cancelled": JobState.CANCELLED,
    "preempted": JobState.CANCELLED,
    "timeout": JobState.TIMEOUT,
}


class TuttiProvider(ExecutionProvider):
    """Starts a pool of workers on each node of each part.

    `parts` are as in a job file, without commands, and `job` has any further keys of that file. `worker_init`
    is shell code that runs first on every node; a part may have a `worker_init` of its own instead.
    """

    def __init__(
        self,
        parts: Sequence[Mapping[str, Any]] = ({"nodes": 1},),
        *,
        walltime: str = "1h",
        worker_init: str = "",
        job: Mapping[str, Any] | None = None,
        init_blocks: int = 1,
        min_blocks: int = 0,
        max_blocks: int = 1,
        parallelism: float = 1,
        client: Client | None = None,
    ) -> None:
        self.init_blocks, self.min_blocks, self.max_blocks = init_blocks, min_blocks, max_blocks
        self.parallelism = parallelism
        self.nodes_per_block = sum(int(part.get("nodes", 1)) for part in parts)
        self.cores_per_node = self.mem_per_node = self.script_dir = None
        self.resources = {}
        self._parts = [
            {"worker_init": worker_init, "shell": "bash", "launch": "per-node", **part} for part in parts
        ]
        self._job = {"duration": walltime, **(job or {})}
        self._client = client or Client()

    def submit(self, command: str, tasks_per_node: int, job_name: str = "parsl.auto") -> str:
        copies = f"for _ in $(seq {tasks_per_node}); do {{\n{command}\n}} & done; wait"
        parts = [dict(part) for part in self._parts]
        for part in parts:
            part["command"] = f"{part.pop('worker_init')}\n{command if tasks_per_node == 1 else copies}"
        job_id = str(self._client.submit({"name": job_name, **self._job, "parts": parts}).id)
        self.resources[job_id] = JobStatus(JobState.PENDING)
        return job_id

    def status(self, job_ids: list[object]) -> list[JobStatus]:
        ids = [str(each) for each in job_ids]
        asked = [each for each in ids if not self.resources[each].terminal]
        try:
            jobs = {str(job.id): job for job in self._client.jobs(*asked)} if asked else {}
        except Unreachable:
            asked = []  # running blocks go on while the broker is away
        for each in asked:
            job = jobs.get(each)
            self.resources[each] = (
                JobStatus(_STATES.get(job.state, JobState.PENDING), job.reason, job.exit_code)
                if job
                else JobStatus(JobState.MISSING, "the broker no longer has this job")
            )
        return [self.resources[each] for each in ids]

    def cancel(self, job_ids: list[object]) -> list[bool]:
        return [self._cancel(str(each)) for each in job_ids]

    def _cancel(self, job_id: str) -> bool:
        try:
            self._client.cancel(job_id)
        except Error:
            return False
        self.resources[job_id] = JobStatus(JobState.CANCELLED)
        return True

    @property
    def label(self) -> str:
        return "tutti"

    @property
    def status_polling_interval(self) -> int:
        return 5
