"""Knows a federation's brokers, and which of them to ask."""

from __future__ import annotations

import http.client
import io
import ipaddress
import math
import socket
import ssl
import time
import urllib.request
from collections.abc import Iterable
from functools import partial
from typing import IO, Any, Callable
from urllib.parse import urlsplit

from .errors import Error, Refused

# Where there are standbys, a broker that is silent for this long is suspected of being frozen or cut off.
_SUSPICION_SECONDS = 3.0


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _checked_url(text: str) -> str:
    url = text.strip().rstrip("/")
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise Error(f"{text!r} is not the URL of a broker; write it like https://broker.example.org:7471")
    if address.scheme == "http" and not _is_loopback(address.hostname):
        raise Refused(f"a token is not sent to {url} unencrypted; use https://", 403)
    return url


class _WatchedReader(io.RawIOBase):
    """Reads a response, and gives it up if its broker has been replaced meanwhile."""

    def __init__(self, connection: socket.socket, owner: IO[bytes], is_replaced: Callable[[], bool]) -> None:
        self._connection = connection
        self._owner = owner  # keeps the socket open
        self._is_replaced = is_replaced
        self._silence = connection.gettimeout() or math.inf

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        deadline = time.monotonic() + self._silence
        while True:
            self._connection.settimeout(max(min(deadline - time.monotonic(), _SUSPICION_SECONDS), 0.001))
            try:
                return self._connection.recv_into(buffer)
            except socket.timeout:
                if time.monotonic() >= deadline:
                    raise
                if self._is_replaced():
                    raise ConnectionAbortedError("another broker has taken over") from None

    def close(self) -> None:
        self._owner.close()
        super().close()


class _WatchedResponse(http.client.HTTPResponse):
    def __init__(self, is_replaced: Callable[[], bool], sock: socket.socket, **arguments: Any) -> None:
        super().__init__(sock, **arguments)
        self.fp = io.BufferedReader(_WatchedReader(sock, self.fp, is_replaced))


class _WatchedHTTP(http.client.HTTPConnection):
    def __init__(self, is_replaced: Callable[[], bool], host: str, **arguments: Any) -> None:
        super().__init__(host, **arguments)
        self.response_class = partial(_WatchedResponse, is_replaced)  # type: ignore[assignment]

    def connect(self) -> None:
        silence = self.timeout
        self.timeout = min(silence or math.inf, _SUSPICION_SECONDS)
        super().connect()
        self.sock.settimeout(silence)


class _WatchedHTTPS(_WatchedHTTP, http.client.HTTPSConnection):
    pass


class _WatchingHandler(urllib.request.HTTPSHandler, urllib.request.HTTPHandler):
    def __init__(self, context: ssl.SSLContext, is_replaced: Callable[[], bool]) -> None:
        super().__init__(context=context)
        self._tls = context
        self._is_replaced = is_replaced

    def http_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(partial(_WatchedHTTP, self._is_replaced), req)

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(partial(_WatchedHTTPS, self._is_replaced), req, context=self._tls)


class Brokers:
    """Any number of threads may share one."""

    def __init__(self, urls: str | Iterable[str], ca_file: str | None) -> None:
        texts = (urls.replace(",", " ").split() or [urls]) if isinstance(urls, str) else list(urls)
        self._urls = list(dict.fromkeys(map(_checked_url, texts or [""])))
        self._given = tuple(self._urls)
        self._distrusted: set[str] = set()
        self.leader = self._urls[0]  # as far as is known
        try:
            self._context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise Error(f"{ca_file}: cannot read a certificate from it: {error.strerror}") from error

    def __str__(self) -> str:
        return " or ".join(self._urls)

    def opener(self, url: str, is_watched: bool = True) -> urllib.request.OpenerDirector:
        """It follows no redirect by itself, so a token goes only to brokers."""
        opener = urllib.request.OpenerDirector()
        transports: list[urllib.request.BaseHandler] = (
            [_WatchingHandler(self._context, lambda: self._is_replaced(url))]
            if is_watched and len(self._urls) > 1
            else [urllib.request.HTTPHandler(), urllib.request.HTTPSHandler(context=self._context)]
        )
        for handler in (
            urllib.request.ProxyHandler({} if _is_loopback(urlsplit(url).hostname) else None),
            *transports,
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
        ):
            opener.add_handler(handler)
        return opener

    def pass_over(self, url: str, named_leader: str | None = None) -> None:
        """That broker has not served. The next to be asked is the one that it named, or else the next one."""
        is_usable = urlsplit(named_leader or "").scheme == urlsplit(url).scheme
        if named_leader and is_usable and named_leader not in self._distrusted:
            self.leader = _checked_url(named_leader)
            self._urls = list(dict.fromkeys([*self._urls, self.leader]))
        elif self.leader == url:
            urls = self._urls
            self.leader = urls[(urls.index(url) + 1) % len(urls) if url in urls else 0]

    def distrust(self, url: str, error: ssl.SSLCertVerificationError) -> None:
        """Raises Error, unless only a standby named that URL, and the leader may be among those given."""
        why = error.verify_message.rstrip(".")
        if url not in self._given and len(self._given) > 1:
            self._distrusted.add(url)
            self._urls = [each for each in self._urls if each != url]
            return
        if "mismatch" not in why:
            advice = "name its authority's file in ca_file or TUTTI_CA_FILE"
        elif url in self._given:
            advice = "use a name that it has"
        else:
            advice = "a standby named it, so give every broker's URL, or have its [web] advertise set"
        raise Error(f"the certificate of {url} is not trusted: {why}; {advice}") from error

    def _is_replaced(self, url: str) -> bool:
        return not self._leads(url) and any(self._leads(other) for other in self._urls if other != url)

    def _leads(self, url: str) -> bool:
        try:
            with self.opener(url, is_watched=False).open(f"{url}/healthz", timeout=1):
                return True
        except (OSError, http.client.HTTPException):
            return False
