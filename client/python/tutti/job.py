"""A job, an array of them, and a list."""

from __future__ import annotations

import codecs
import collections
import json
import math
import os
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from . import _display, _files
from ._http import CONNECTION_ERRORS, Connection, Request, plain_value, time_limit, with_relative_times
from .errors import Refused
from .records import Event, Part, time_of

Until = Literal["running", "ended"]

_UNFINISHED = ("pending", "reserved", "starting", "running")
_IDS_A_REQUEST = 1000
_MOST_JOBS_SHOWN = 50


class Job:
    """What the broker last said of a job, and what can be done with it."""

    def __init__(self, connection: Connection, job: Mapping[str, Any]) -> None:
        self._connection = connection
        self.id: int = job["id"]
        self._take(job)

    def _take(self, job: Mapping[str, Any]) -> None:
        self.json = job  # as `tutti show --json` gives it
        self.name: str | None = job["name"]
        self.user: str = job["user"]
        self.state: str = job["state"]
        self.reason: str | None = job["reason"]
        self.labels: dict[str, str] = job["labels"]
        self.start: datetime | None = time_of(job["start"])
        self.end: datetime | None = time_of(job["end"])  # as it is booked
        self.finished: datetime | None = time_of(job["finished"])
        self.parts = [Part.from_json(part) for part in job["parts"]]
        self.history = [Event.from_json(event) for event in job["history"]]

    @property
    def has_ended(self) -> bool:
        return self.state not in _UNFINISHED

    @property
    def exit_code(self) -> int | None:
        """That of the first part that failed, or 0 for a job that completed."""
        failures = (part.exit_code for part in self.parts if part.state == "failed")
        return 0 if self.state == "completed" else next(failures, None)

    def refresh(self) -> Job:
        self._take(self._connection.json(Request("GET", f"jobs/{self.id}")))
        return self

    def wait(self, timeout: float | None = None, until: Until = "ended") -> Job:
        """Returns the job once it has ended, well or badly. Raises TimeoutError after that many seconds."""
        with time_limit(timeout) as deadline:
            while not self._has_reached(until):
                seconds = math.ceil(min(max(deadline - time.monotonic(), 0), 20))
                query = {"until": until, "timeout": f"{seconds}s"} if seconds else {}
                self._take(self._connection.json(Request("GET", f"jobs/{self.id}", query)))
                if not self._has_reached(until) and time.monotonic() >= deadline:
                    raise TimeoutError(f"job {self.id} is still {self.state}")
        return self

    def cancel(self) -> Job:
        """A running job ends once its parts have stopped; `wait` waits for that."""
        self._connection.json(Request("DELETE", f"jobs/{self._reference}"))
        return self.refresh()

    def update(self, **changes: object) -> Job:
        """Takes `duration`, `not_before`, `start`, `deadline`, `dependency` and `priority`."""
        self._connection.json(
            Request(
                "PATCH",
                f"jobs/{self._reference}",
                {},
                json.dumps(with_relative_times(changes), default=plain_value).encode(),
            )
        )
        return self.refresh()

    def spec(self) -> dict[str, Any]:
        """A description that can be changed, and submitted."""
        return dict(self._connection.json(Request("GET", f"jobs/{self._reference}/spec")))

    def logs(self, part: str | None = None, *, tail: int | None = None, attempt: int | None = None) -> str:
        """A part's output so far. Without a part, that of all, with each line after its part's name."""
        names = [each.name for each in self.refresh().parts if not part or each.name.split(".")[0] == part]
        outputs = {
            name: self.log_bytes(name, tail=tail, attempt=attempt).decode(errors="replace")
            for name in names or [part or ""]
        }
        if len(outputs) == 1:
            return "".join(outputs.values())
        return "".join(
            f"{name}: {line}\n" for name, output in outputs.items() for line in output.splitlines()
        )

    def log_bytes(self, part: str, *, tail: int | None = None, attempt: int | None = None) -> bytes:
        return self._connection.content(
            Request("GET", self._log_path(part), {"tail": tail, "attempt": attempt})
        )

    def follow(self, part: str) -> Iterator[str]:
        """Yields the part's output as it comes, until the part has ended."""
        request = Request("GET", self._log_path(part), {"follow": True}, silence=None)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        passed_on = 0
        while True:
            try:
                with self._connection.send(request, lambda response: response) as response:
                    received = 0
                    while block := response.read1():
                        received += len(block)
                        if received > passed_on:
                            yield decoder.decode(block[passed_on - received :])
                            passed_on = received
                return
            except CONNECTION_ERRORS:
                time.sleep(0.5)

    def fetch(self, to: str | os.PathLike[str] | None = None, part: str | None = None) -> list[Path]:
        """Writes the outputs to `to/PART/`, by default in `tutti-ID`, and returns the files."""
        folder = Path(to or f"tutti-{self.id}").expanduser()
        request = Request("GET", f"jobs/{self.id}/outputs.tar", {"part": part})
        return self._connection.send(request, lambda response: _files.unpack(response, folder))

    def outputs(self, part: str | None = None) -> list[dict[str, Any]]:
        """Lists the outputs, each with its `part`, `path`, `kind` and `bytes`."""
        return list(self._connection.pages(f"jobs/{self.id}/outputs", {"part": part}))

    def read_output(self, part: str, path: str | os.PathLike[str]) -> bytes:
        return self._connection.content(
            Request("GET", f"jobs/{self.id}/outputs/{quote(part, safe='')}/{quote(os.fsencode(path))}")
        )

    def exec(self, part: str, command: str | Sequence[str], stdin: str = "") -> dict[str, Any]:
        """Runs a command in a running part, and returns its `exit_code`, `stdout` and `stderr`."""
        words = ["sh", "-c", command] if isinstance(command, str) else list(command)
        body = json.dumps({"command": words, "stdin": stdin}).encode()
        path = f"jobs/{self.id}/parts/{quote(part, safe='')}/exec"
        result = self._connection.json(Request("POST", path, {}, body, is_repeatable=False, silence=None))
        return {**result, "stdout": result["stdout"] or "", "stderr": result["stderr"] or ""}

    @property
    def _reference(self) -> str:
        return str(self.id)

    def _has_reached(self, until: Until) -> bool:
        return self.has_ended or self.state == until

    def _log_path(self, part: str) -> str:
        return f"jobs/{self.id}/logs/{quote(part, safe='')}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}{f' {self.name!r}' if self.name else ''}: {self.state}>"

    def _repr_html_(self) -> str:
        rows = (
            (
                part.name,
                part.cluster,
                part.hosts,
                _display.state(part.state),
                _start_of(part),
                _end_of(part),
                part.exit_code,
            )
            for part in self.parts
        )
        heading = _display.paragraph(
            f"Job {self.id}", self.name, "is", _display.state(self.state), self.reason and f"({self.reason})"
        )
        return heading + _display.table(
            ["Part", "Cluster", "Hosts", "State", "Start", "End", "Exit code"], rows
        )


def _start_of(part: Part) -> object:
    if part.state not in _UNFINISHED and not part.finished:
        return "never ran"
    is_estimate = part.start and part.guarantee == "estimated" and part.state in ("reserved", "starting")
    return f"about {_display.text(part.start)}" if is_estimate else part.start


def _end_of(subject: Job | Part) -> object:
    return (
        subject.finished
        if subject.state not in _UNFINISHED
        else subject.end and f"by {_display.text(subject.end)}"
    )


class JobList(list[Job]):
    def refresh(self) -> JobList:
        """Asks about all of the unfinished jobs in a few requests."""
        unfinished = [job for job in self if not job.has_ended]
        for first in range(0, len(unfinished), _IDS_A_REQUEST):
            some = unfinished[first : first + _IDS_A_REQUEST]
            ids = ",".join(str(job.id) for job in some)
            latest = {each["id"]: each for each in some[0]._connection.pages("jobs", {"id": ids})}
            for job in some:
                if isinstance(job, Array) or job.id not in latest:
                    job.refresh()
                else:
                    job._take(latest[job.id])
        return self

    def wait(self, timeout: float | None = None, until: Until = "ended") -> JobList:
        """As Job.wait, for all of them."""
        with time_limit(timeout) as deadline:
            while behind := [job for job in self.refresh() if not job._has_reached(until)]:
                left = deadline - time.monotonic()
                if left <= 0:
                    raise TimeoutError(
                        f"{len(behind)} of the jobs are still waited for, such as job {behind[0].id}"
                    )
                time.sleep(min(0.25 + len(behind) / 1000, left))
        return self

    def counts(self) -> dict[str, int]:
        """How many are in each state."""
        return dict(collections.Counter(job.state for job in self))

    def _repr_html_(self) -> str:
        def row(job: Job) -> tuple[object, ...]:
            clusters = ", ".join(dict.fromkeys(part.cluster for part in job.parts if part.cluster))
            start = _start_of(job.parts[0])
            return (
                job.id,
                job.name,
                job.user,
                _display.state(job.state),
                start,
                _end_of(job),
                clusters,
                job.reason,
            )

        counts = ", ".join(f"{count} {state}" for state, count in self.counts().items())
        shown = f"The first {_MOST_JOBS_SHOWN} are shown." if len(self) > _MOST_JOBS_SHOWN else ""
        headings = ["Id", "Name", "User", "State", "Start", "End", "Clusters", "Reason"]
        return _display.paragraph(f"{counts or 'No jobs'}.", shown) + _display.table(
            headings, map(row, self[:_MOST_JOBS_SHOWN])
        )


class Array(Job):
    """A whole array. It has completed only if every member has. Its id, parts and logs are the first's."""

    _members: JobList | None = None

    def members(self) -> JobList:
        """In the order of their indexes, as they were when they were last asked about."""
        if self._members is None:
            self._members = self._list_members()
        return self._members

    def refresh(self) -> Array:
        members = self.members().refresh()
        self._take(members[0].json)
        telling = min(
            members,
            key=lambda job: (job.has_ended, job.state in ("completed", "pending"), job.state != "running"),
        )
        self.state, self.reason = telling.state, telling.reason
        return self

    def wait(self, timeout: float | None = None, until: Until = "ended") -> Array:
        with time_limit(timeout):
            self.members().wait(timeout, until)
            return self.refresh()

    def fetch(self, to: str | os.PathLike[str] | None = None, part: str | None = None) -> list[Path]:
        """Writes each member's outputs to `to/INDEX/PART/`.

        One that did not complete gives way to its latest rerun. Those that have none draw a warning, or an
        error if that is all of them.
        """
        members = self._list_members()  # afresh, since a member gets its rerun after it has ended
        files, refusals = [], []
        for member in members:
            folder = Path(to or f"tutti-{self.id}", str(member.json["array"]["index"]))
            try:
                files += self._latest_rerun_of(member).fetch(folder, part)
            except Refused as refusal:
                if refusal.status != 404:
                    raise
                refusals.append(refusal)
        if refusals and len(refusals) == len(members):
            raise refusals[0]
        if refusals:
            warnings.warn(f"{len(refusals)} of the members have no outputs; {refusals[0]}", stacklevel=2)
        return files

    def _list_members(self) -> JobList:
        listed = self._connection.pages("jobs", {"id": self._reference, "limit": 5000})
        return JobList(Job(self._connection, each) for each in listed)

    def _latest_rerun_of(self, job: Job) -> Job:
        while job.state != "completed" and (rerun := job.json["resubmitted_as"]):
            job = Job(self._connection, self._connection.json(Request("GET", f"jobs/{rerun}")))
        return job

    @property
    def exit_code(self) -> int | None:
        failures = (member.exit_code for member in self.members() if member.state == "failed")
        return 0 if self.state == "completed" else next(failures, None)

    @property
    def _reference(self) -> str:
        return f"{self.id}[]"

    def _repr_html_(self) -> str:
        return self.members()._repr_html_()
