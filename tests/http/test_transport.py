import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from api import Api, next_event
from federation import Federation, make_certificate, pair_job, until


def converse(federation, *pieces):
    """Sends the bytes, and returns all that comes back until the broker closes."""
    with socket.create_connection(("127.0.0.1", federation.port), 30) as connection:
        for piece in pieces:
            connection.sendall(piece)
        return connection.makefile("rb").read()


def test_tls_is_served_and_its_certificate_renewed(start):
    federation = start(tls=True)
    alice = Api(federation, federation.token())
    assert alice.run(pair_job())["state"] == "completed"
    assert b"this port speaks TLS" in converse(federation, b"GET /healthz HTTP/1.0\r\n\r\n")

    context = ssl.create_default_context(cafile=federation.ca_file)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with context.wrap_socket(
        socket.create_connection(("127.0.0.1", federation.port)), server_hostname="127.0.0.1"
    ) as old:
        assert old.version() == "TLSv1.2"

    stream = alice.open("GET", "/v1/events?from-now")
    make_certificate(federation.folder)
    with pytest.raises(ssl.SSLCertVerificationError):
        alice.ok("GET", "whoami")
    federation.reload("")
    alice.ok("POST", "jobs", pair_job())
    assert next_event(stream)["data"]["job"] == 2

    make_certificate(federation.folder, "other").replace(federation.ca_file)
    assert "web.key must hold the key of" in federation.tutti("reload", user="admin", check=False).stderr


def test_a_token_over_plain_http_needs_loopback_or_a_declared_proxy(tmp_path):
    """The test runs in a network namespace of its own, whose loopback device has a second address."""
    setup = 'ip link set lo up && ip address add 192.0.2.7/24 dev lo && exec "$@"'
    namespace = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net", "sh", "-c", setup, "sh"]
    if not shutil.which("ip") or subprocess.run([*namespace, "true"], capture_output=True).returncode != 0:
        pytest.skip("a network namespace cannot be made here")
    call = f"import test_transport as t; t.check_plain_http_from_afar(t.Path({str(tmp_path)!r}))"
    subprocess.run([*namespace, sys.executable, "-c", call], cwd=Path(__file__).parent, check=True)


def check_plain_http_from_afar(folder):
    federation = Federation(folder)
    federation.start()
    token = federation.token()

    def status(path="/v1/whoami", header=f"Authorization: Bearer {token}"):
        with socket.create_connection(("127.0.0.1", federation.port), 30, ("192.0.2.7", 0)) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n{header}\r\n\r\n".encode())
            return int(connection.recv(12).split()[1])

    forwarded = f"Authorization: Bearer {token}\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: "
    try:
        assert (status(), status(header=forwarded + "https"), status("/overview.json", "A: b")) == (
            403,
            403,
            200,
        )
        federation.reload("proxies = ['192.0.2.8', '2001:db8::/32']")
        assert status() == 403
        federation.reload("proxies = '192.0.2.0/24'")
        assert (status(), status(header=forwarded + "https"), status(header=forwarded + "https, http")) == (
            200,
            200,
            403,
        )
    finally:
        federation.stop()


def test_connections_are_kept_and_requests_may_be_pipelined(federation, alice):
    head = f"/v1/windows HTTP/1.1\r\nauthorization: bearer {alice.token}\r\n"
    job = b"duration: 1m\nparts: [{nodes: 1, command: x}]"
    answers = converse(
        federation,
        f"POST {head}Expect: 100-continue\r\nContent-Length: {len(job)}\r\n\r\n".encode() + job,
        f"POST {head}Transfer-Encoding: chunked\r\n\r\n{len(job):x}\r\n".encode() + job + b"\r\n0\r\n\r\n",
        f"HEAD {head.replace('windows', 'events')}\r\n".encode(),
    )
    assert [line[9:12] for line in answers.split(b"\n") if line.startswith(b"HTTP/1.1")] == [
        b"100",
        b"200",
        b"200",
        b"200",
    ]
    assert answers.endswith(b"Connection: close\r\n\r\n")


@pytest.mark.parametrize(
    "request_bytes, status",
    [
        (b"\x00\x01nonsense\r\n\r\n", b"400"),
        (b"GET /" + b"a" * 200000 + b" HTTP/1.1\r\n\r\n", b"431"),
        (b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", b"400"),
        (b"POST /v1/jobs HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", b"400"),
        (b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n", b"401"),
    ],
    ids=["nonsense", "long", "two-lengths", "coding", "huge"],
)
def test_a_malformed_request_ends_its_connection(federation, request_bytes, status):
    assert converse(federation, request_bytes).startswith(b"HTTP/1.1 " + status)


def test_idle_and_slow_clients_hold_up_nobody(start):
    federation = start(web="connections = 50")
    alice = Api(federation, federation.token())
    stream = alice.open("GET", "/v1/events")
    slow = [socket.create_connection(("127.0.0.1", federation.port), 30) for _ in range(300)]
    slow[-1].sendall(b"GET / HT")
    assert alice.run(pair_job())["state"] == "completed"
    assert next_event(stream)["data"]["job"] == 1
    for connection in (slow[0], slow[-1]):
        with pytest.raises(ConnectionResetError):
            connection.recv(1)


def test_a_user_is_held_to_a_rate_and_to_open_requests(federation, alice, bob):
    federation.reload("connections-per-user = 3")
    streams = [alice.open("GET", "/v1/events") for _ in range(3)]
    assert alice.refusal("GET", "jobs") == "429 a user may have 3 requests open at a time"
    assert bob.ok("GET", "jobs") == []
    streams.pop().close()
    until(lambda: alice("GET", "jobs").status == 200)

    federation.reload("requests-per-second = 1")
    refused = until(lambda: [each for _ in range(5) if (each := bob("GET", "jobs")).status == 429])
    assert refused[0].headers["Retry-After"] == "1"
    until(lambda: bob("GET", "jobs").status == 200)


def test_failures_are_bounded_and_lock_nobody_out(federation, alice):
    guesser = Api(federation, "tutti_wrong")
    until(lambda: any(guesser.raw("GET", "/v1/jobs").status == 429 for _ in range(200)))
    assert alice.ok("GET", "jobs") == []
