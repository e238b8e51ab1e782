"""The way in: a user's connection to a broker."""

from __future__ import annotations

import itertools
import json
import os
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable
from urllib.parse import quote

from . import _files
from ._brokers import Brokers
from ._description import Bundle, Description
from ._http import CONNECTION_ERRORS, Connection, Request, Response, plain_value
from .errors import Error, Unreachable
from .job import Array, Job, JobList, Until
from .records import Event, Timeline, Windows


def _setting(variable: str) -> str:
    if not os.environ.get(variable):
        raise Error(f"give the client its URL and token, or set {variable}")
    return os.environ[variable]


@contextmanager
def _idempotency_key(key: str | None) -> Iterator[dict[str, str]]:
    key = uuid.uuid4().hex if key is None else str(key)
    if not key.strip() or not key.isprintable():
        raise Error("a key is one line of text, and not empty")
    try:
        yield {"Idempotency-Key": key.encode().decode("latin-1")}  # http.client encodes headers as that
    except Unreachable as error:
        error.key = key
        error.args = (f"{error}; repeat the call with key={key!r}, and no job will be made twice",)
        raise


def _server_sent_events(response: Response) -> Iterator[dict[str, str]]:
    fields: dict[str, str] = {}
    for line in response:
        if line == b"\n":
            yield fields
            fields = {}
        else:
            name, _, value = line.decode(errors="replace").rstrip("\n").partition(": ")
            fields[name] = value


class Client:
    """Any number of threads may share a client.

    `url` may be a list, or several URLs with commas between them, of a broker and its standbys. `token` may
    be a function, which is asked for a token at each request. A request that gets no answer is repeated for
    `timeout` seconds, and then raises Unreachable.
    """

    def __init__(
        self,
        url: str | Iterable[str] | None = None,
        token: str | Callable[[], str] | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 60,
    ) -> None:
        authority = os.fspath(ca_file or os.environ.get("TUTTI_CA_FILE", "")) or None
        address, secret = url or _setting("TUTTI_URL"), token or _setting("TUTTI_TOKEN")
        self._connection = Connection(Brokers(address, authority), secret, timeout)

    def submit(
        self,
        job: Description,
        *,
        key: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        **overrides: object,
    ) -> Job:
        """Submits a dictionary, the path of a job file or a script, or the text of one.

        Its inputs and scripts are taken from `folder`, by default the file's own or the current one. The
        overrides are the options of `tutti submit`, as in `time="2h"` or `label={"study": "storm"}`.
        """
        if overrides.get("dry_run"):
            raise TypeError("a dry run makes no job; call dry_run() instead")
        with _idempotency_key(key) as headers:
            answer = Bundle(job, folder).post(self._connection, "jobs", overrides, headers)
        for note in answer["notes"]:
            warnings.warn(note, stacklevel=2)
        return (Array if answer["members"] else Job)(self._connection, answer)

    def dry_run(
        self, job: Description, *, folder: str | os.PathLike[str] | None = None, **overrides: object
    ) -> dict[str, Any]:
        """How the broker reads the job. Nothing is submitted."""
        return dict(Bundle(job, folder).post(self._connection, "jobs", {**overrides, "dry_run": True}, {}))

    def resubmit(self, *ids: int | str, key: str | None = None, **options: object) -> JobList:
        """Submits jobs again. The options are those of `tutti resubmit`, as in `state="failed"`."""
        if options.get("dry_run"):
            raise TypeError('a dry run makes no job; call request("POST", "resubmit", ...) instead')
        with _idempotency_key(key) as headers:
            made = self._connection.json(
                Request("POST", "resubmit", {"id": ids or None, **options}, b"", headers)
            )
        return self.jobs(*made) if made else JobList()

    def windows(
        self, job: Description, *, folder: str | os.PathLike[str] | None = None, **overrides: object
    ) -> Windows:
        """Finds when the job could run, and books nothing."""
        return Windows.from_json(Bundle(job, folder).post(self._connection, "windows", overrides, {}))

    def job(self, id: int | str) -> Job:
        """Takes an id, a member such as "41[3]", or a whole array such as "41[]"."""
        if not str(id).endswith("[]"):
            return Job(
                self._connection, self._connection.json(Request("GET", f"jobs/{quote(str(id), safe='')}"))
            )
        first = self.job(str(id)[:-2])
        return (
            Array(self._connection, self.job(first.json["array"]["id"]).json).refresh()
            if first.json["array"]
            else first
        )

    def jobs(self, *ids: int | str, limit: int | None = None, **filters: object) -> JobList:
        """Lists unfinished jobs. The filters are those of `tutti jobs`, as in `all=True`."""
        groups = [",".join(map(str, ids[first : first + 1000])) for first in range(0, len(ids), 1000)]
        listed = (
            each
            for group in groups or [""]
            for each in self._connection.pages("jobs", {"id": group or None, "limit": limit, **filters})
        )
        return JobList(Job(self._connection, each) for each in itertools.islice(listed, limit))

    def wait(self, jobs: Iterable[Job], timeout: float | None = None, until: Until = "ended") -> JobList:
        return JobList(jobs).wait(timeout, until)

    def cancel(self, *ids: int | str, **filters: object) -> list[int]:
        """Cancels jobs by their ids, or your own by `label`, `name` or `state`, and returns their ids."""
        return list(
            self._connection.json(Request("DELETE", "jobs", {"id": ids or None, **filters}))["affected"]
        )

    def events(
        self,
        *ids: int | str,
        after: int | None = None,
        from_now: bool = False,
        follow: bool = True,
        **filters: object,
    ) -> Iterator[Event]:
        """Yields each change to the jobs once, also across a restart of the broker.

        It begins with the oldest that the broker keeps, unless given a cursor `after`, or `from_now`.
        """
        query = {"id": ids or None, "after": after, "from_now": from_now, "until_now": not follow, **filters}
        request = Request("GET", "events", query)
        # The stream is opened at once, so that `from_now` is the time of the call.
        return self._events_of(request, self._connection.send(request, lambda response: response), follow)

    def _events_of(self, request: Request, response: Response, follow: bool) -> Iterator[Event]:
        while True:
            try:
                with response:
                    for fields in _server_sent_events(response):
                        if "id" in fields:
                            request.headers = {"Last-Event-ID": fields["id"]}
                        if fields.get("event") == "missed":
                            warnings.warn("some events are no longer kept", stacklevel=2)
                        elif "data" in fields and "event" not in fields:
                            yield Event.from_json(json.loads(fields["data"]))
                if not follow:
                    return
            except CONNECTION_ERRORS:
                time.sleep(0.5)
            response = self._connection.send(request, lambda response: response)

    def upload(self, path: str | os.PathLike[str], to: str | None = None) -> dict[str, str]:
        """Stores a file or a folder once, and returns an entry for the `inputs` of any number of jobs."""
        source = Path(path).expanduser()
        name = to or source.resolve().name
        (stored,) = _files.upload_all(self._connection, [_files.select_moved(source, name)])
        return {**stored["input"], "to": name}

    def clusters(self) -> list[dict[str, Any]]:
        return list(self._connection.pages("clusters", {}))

    def timeline(self, start: object = None, end: object = None) -> Timeline:
        """The times may be datetimes, or texts such as "+12h"."""
        request = Request(
            "GET", "timeline", {"start": start, "end": end}, headers={"Accept": "image/svg+xml"}
        )
        return Timeline(self._connection.content(request).decode())

    def request(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """Calls any other route that answers JSON, such as `request("GET", "usage", start="-7d")`."""
        content = None if body is None else json.dumps(body, default=plain_value).encode()
        method = method.upper()
        return self._connection.json(
            Request(method, path.removeprefix("/v1/"), query, content, is_repeatable=method != "POST")
        )

    def __repr__(self) -> str:
        return f"<Client of {self._connection.brokers}>"
