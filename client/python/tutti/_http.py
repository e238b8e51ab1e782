"""Sends requests to a broker, and repeats those that may be repeated."""

from __future__ import annotations

import http.client
import json
import math
import random
import re
import socket
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import IO, Any, Callable, TypeVar
from urllib.parse import parse_qsl, urlencode

from ._brokers import Brokers
from .errors import Error, Refused, Unreachable

T = TypeVar("T")
Response = http.client.HTTPResponse

# What a connection raises when it fails, also in the middle of a response.
CONNECTION_ERRORS = (
    ConnectionError,
    socket.timeout,
    ssl.SSLError,
    urllib.error.URLError,
    http.client.HTTPException,
    json.JSONDecodeError,
)

_TRY_LATER = (429, 502, 503, 504)
_TIMES = ("start", "end", "not-before", "deadline")
_COMMA_LISTS = ("on", "array", "dependency", "notify", "notify-to", "restart-when")
# Longer than the broker ever leaves a request, or an event stream, without a word.
_SILENCE_SECONDS = 45.0
# An answer that was asked for within a time limit may take this much longer.
_LATE_ANSWER_SECONDS = 5.0
_time_limit: ContextVar[float] = ContextVar("time_limit", default=math.inf)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[float]:
    """Within this, a request that has no answer after that long raises TimeoutError. Yields that time."""
    before = _time_limit.set(time.monotonic() + (math.inf if seconds is None else seconds))
    try:
        yield _time_limit.get()
    finally:
        _time_limit.reset(before)


def _seconds_left() -> float:
    return max(_time_limit.get() - time.monotonic(), 0)


def plain_value(value: object) -> str:
    """Writes a value that JSON lacks as a job file has it."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}".rstrip("0").rstrip(".") + "s"
    if isinstance(value, datetime):
        return str(int(value.timestamp()))
    return str(value).lower() if isinstance(value, bool) else str(value)


def with_relative_times(options: Mapping[str, object]) -> dict[str, object]:
    """A timedelta in place of a time is that long from now."""
    return {
        name: ("+" if value >= timedelta() else "") + plain_value(value)
        if isinstance(value, timedelta) and name.replace("_", "-") in _TIMES
        else value
        for name, value in options.items()
    }


def _query_of(options: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in with_relative_times(options).items():
        if name == "array" and isinstance(value, range) and value.step > 0 and value:
            value = f"{value[0]}-{value[-1]}:{value.step}"
        if isinstance(value, Mapping):
            value = [f"{key}={plain_value(each)}" for key, each in value.items()]
        values = value if isinstance(value, (list, tuple, set, range)) else [value]
        if not values:
            raise ValueError(f"{name} is empty")  # leaving it out would choose every job
        if name.replace("_", "-") in _COMMA_LISTS and value is not None:
            values = [",".join(map(plain_value, values))]
        yield from ((name.replace("_", "-"), plain_value(each)) for each in values if each is not None)


def _refusal_of(error: urllib.error.HTTPError) -> Refused:
    with error:
        if error.headers.get_content_type() != "application/problem+json":
            return Refused(f"{error.url} answered {error.code} {error.reason}", error.code)
        problem = json.load(error)
    return Refused(problem["detail"], error.code, problem)


@dataclass
class Request:
    method: str
    path: str
    query: Mapping[str, object] = field(default_factory=dict)
    body: bytes | IO[bytes] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    is_repeatable: bool = True
    silence: float | None = _SILENCE_SECONDS


class Backoff:
    """Pauses between tries, for longer each time, until the time is up."""

    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._deadline = time.monotonic() + seconds
        self._pause = 0.05

    def wait(self, failure: Exception) -> None:
        cause = failure.reason if isinstance(failure, urllib.error.URLError) else failure
        text = str(cause) if isinstance(cause, Refused) else f"no answer from {self._url}: {cause}"
        if not _seconds_left():
            raise TimeoutError(text) from failure
        if time.monotonic() + self._pause > self._deadline:
            raise Unreachable(text) from failure
        time.sleep(min(self._pause * random.uniform(0.5, 1), _seconds_left()))
        self._pause = min(self._pause * 2, 1.0)


class Connection:
    """Any number of threads may share one."""

    def __init__(self, brokers: Brokers, token: str | Callable[[], str], timeout: float) -> None:
        self.brokers = brokers
        self._token = token
        self._timeout = timeout

    def backoff(self) -> Backoff:
        return Backoff(str(self.brokers), self._timeout)

    def send(self, request: Request, read: Callable[[Response], T]) -> T:
        """Returns what `read` makes of the response. If the connection fails, even then, it tries again."""
        backoff = self.backoff()
        is_in_doubt = False
        while True:
            url = self.brokers.leader
            try:
                return read(self._open(url, request))
            except Refused as refusal:
                if "leader" in refusal.problem:  # from a standby, which has done nothing
                    self.brokers.pass_over(url, refusal.problem["leader"])
                    backoff.wait(refusal)
                elif refusal.status in _TRY_LATER and (request.is_repeatable or refusal.status == 429):
                    is_in_doubt |= refusal.status != 429
                    backoff.wait(refusal)
                elif refusal.status >= 500 or (is_in_doubt and refusal.status in (401, 403)):
                    # Such a refusal says nothing of what became of an earlier try.
                    raise Unreachable(str(refusal)) from refusal
                else:
                    raise
            except CONNECTION_ERRORS as error:
                cause = getattr(error, "reason", None)
                if isinstance(cause, ssl.SSLCertVerificationError):
                    self.brokers.distrust(url, cause)
                was_sent = not isinstance(cause, (ConnectionRefusedError, ssl.SSLCertVerificationError))
                is_in_doubt |= was_sent
                self.brokers.pass_over(url)
                (backoff if request.is_repeatable or not was_sent else Backoff(url, 0)).wait(error)

    def json(self, request: Request) -> Any:
        return self.send(request, json.load)

    def content(self, request: Request) -> bytes:
        return self.send(request, lambda response: response.read())

    def pages(self, path: str, query: Mapping[str, object]) -> Iterator[Any]:
        """The items of a list, page after page."""
        while True:
            items, link = self.send(
                Request("GET", path, query),
                lambda response: (json.load(response), response.getheader("Link")),
            )
            yield from items
            following = re.search(r'\?([^>]*)>; rel="next"', link or "")
            if not following:
                return
            query = {**query, **{k: v for k, v in parse_qsl(following[1]) if k in ("after", "offset")}}

    def _open(self, broker: str, request: Request) -> Response:
        token = (self._token() if callable(self._token) else self._token).strip()
        if not re.fullmatch("[!-~]+", token):
            raise Error("that is not a token; `tutti token create` prints one")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **request.headers}
        if request.body is not None and not isinstance(request.body, bytes):
            headers["Content-Length"] = str(request.body.seek(0, 2))
            request.body.seek(0)
        query = urlencode(list(_query_of(request.query)))
        url = f"{broker}/v1/{request.path}{'?' if query else ''}{query}"
        try:
            response: Response = self.brokers.opener(broker).open(
                urllib.request.Request(url, request.body, headers, method=request.method),
                timeout=request.silence and min(request.silence, _seconds_left() + _LATE_ANSWER_SECONDS),
            )
        except urllib.error.HTTPError as error:
            raise _refusal_of(error) from None
        return response
