import socket
import sys

from api import Answer
from federation import free_port, one_part, until


def upgraded(api, path, protocol, body=b""):
    connection = socket.create_connection(("127.0.0.1", api.federation.port), 30)
    head = f"POST /v1/{path} HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\nContent-Length: {len(body)}\r\n"
    connection.sendall(f"{head}Connection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n".encode() + body)
    stream = connection.makefile("rwb")
    assert stream.readline().startswith(b"HTTP/1.1 101")
    api.check("POST", "/v1/" + path, Answer(101, None, b""))
    until(lambda: stream.readline() == b"\r\n")
    return stream


def test_commands_run_in_an_allocation_for_its_owner_alone(federation, alice, admin):
    alice.ok(
        "POST", "jobs?alloc", {"duration": "1m", "parts": [{"name": "a", "cluster": "alpha", "nodes": 1}]}
    )
    path = "jobs/1/parts/a/exec"
    result = alice.ok("POST", path, {"command": "echo $TUTTI_PART >&2; cat; exit 3", "stdin": "x" * 10**6})
    assert result == {"exit_code": 3, "stdout": "x" * 10**6, "stderr": "a\n", "truncated": False}
    assert alice.ok("POST", path, {"command": "yes | head -c 9000000"})["truncated"]
    assert alice.ok("POST", path, {"command": ["tty"], "terminal": "xterm"})["stdout"].startswith("/dev/pts/")
    assert admin.refusal("POST", path, {"command": ["id"]}).startswith("403")
    assert alice.refusal("POST", "jobs/1/parts/z/exec", {"command": ["id"]}).startswith("404")

    stream = upgraded(alice, path, "tutti-stream", b'{"command": ["echo", "as it comes"]}')
    assert b"as it comes\n" in stream.read(int.from_bytes(stream.read(4), "big"))


def test_a_client_that_leaves_hangs_up_on_its_command(federation, alice):
    alice.ok("POST", "jobs", one_part("sleep 60"))
    began, hung_up = federation.folder / "began", federation.folder / "hung-up"
    command = (
        f"exec 2>/dev/null; trap 'touch {hung_up}; exit' HUP; touch {began}; while :; do sleep 0.1; done"
    )
    connection = alice.connect()
    connection.request(
        "POST",
        "/v1/jobs/1/parts/a/exec",
        f'{{"command": "{command}"}}',
        {"Authorization": f"Bearer {alice.token}"},
    )
    until(began.exists)
    connection.close()
    until(hung_up.exists)


def test_standard_input_is_fed_in_pieces(alice):
    alice.ok("POST", "jobs?stdin", one_part("wc -c"))
    assert alice.ok("POST", "jobs/1/parts/a/stdin?more", bytes(9 << 20)) == {"consumed": 9 << 20}
    assert alice.ok("POST", "jobs/1/parts/a/stdin", b"end") == {"consumed": (9 << 20) + 3}
    assert alice.ok("GET", "jobs/1/logs/a?follow") == b"%d\n" % ((9 << 20) + 3)


def test_a_port_is_forwarded_until_the_token_is_revoked(federation, alice):
    port = free_port()
    accept = f"import socket; c = socket.create_server(('127.0.0.1', {port})).accept()[0]"
    echo = accept + "; c.send(c.recv(99).upper()); c.recv(1)"
    alice.ok("POST", "jobs", one_part([sys.executable, "-c", echo]))
    assert alice.refusal("POST", f"jobs/1/parts/a/ports/{port}").startswith("426")
    stream = upgraded(alice, f"jobs/1/parts/a/ports/{port}", "tcp")
    stream.write(b"ping\n")
    stream.flush()
    assert stream.readline() == b"PING\n"
    federation.tutti("token", "revoke", alice.token)
    federation.tutti("wait", 1, "--timeout=20s", check=False)
    assert federation.json("show", 1)["finished"]
