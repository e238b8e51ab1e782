"""The Python client, with two brokers on PostgreSQL."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
import threading

import pytest
import tutti
from federation import Federation, free_port, one_part, until


@pytest.fixture
def database():
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    if not programs:
        pytest.skip("PostgreSQL's server is not installed")
    account = {"user": "daemon", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if account:
            shutil.chown(folder, "daemon")
        subprocess.run([f"{programs[-1]}/initdb", "--no-sync", "-U", "tutti", folder], check=True, **account)
        with subprocess.Popen(
            [f"{programs[-1]}/postgres", "-D", folder, "-k", folder, "-h", ""], **account
        ) as server:
            yield f"postgresql://tutti@/postgres?host={folder}"
            server.send_signal(signal.SIGQUIT)


@pytest.fixture(params=[False, True], ids=["http", "https"])
def pair(request, tmp_path, database):
    """A federation whose broker leads, and its standby's URL."""
    standby = f"--standby=tcp://127.0.0.1:{free_port()}"
    federation = Federation(tmp_path, tls=request.param, init=[f"--store={database}", standby])
    port = str(free_port())
    web = (tmp_path / "broker.toml").read_text().partition("\n[web]")
    with (tmp_path / "standby.toml").open("a") as file:
        file.write((web[1] + web[2]).replace(str(federation.port), port))
    federation.start()
    federation.launch("standby")
    until(lambda: "standing by" in (tmp_path / "standby.log").read_text())
    yield federation, federation.url.replace(str(federation.port), port)
    federation.stop()


def redirect_of(url, federation):
    trust = ["--cacert", federation.ca_file] if federation.ca_file else []
    return subprocess.check_output(["curl", "-sI", *trust, url], text=True)


def test_a_standby_sends_the_client_on_and_takes_over(pair, tmp_path):
    federation, standby = pair
    client = tutti.Client(standby, federation.token(), ca_file=federation.ca_file)
    (tmp_path / "in").write_bytes(os.urandom(20_000_000))
    entry = client.upload(tmp_path / "in")
    events = client.events(from_now=True)
    command = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; wc -c <in"
    job = client.submit(one_part(command, inputs=[entry]))
    job.wait(30, until="running")

    federation.kill("broker")
    assert job.exec("a", "echo inside")["stdout"] == "inside\n"
    (tmp_path / "go").touch()
    assert next(event for event in events if event.state == "completed").job == job.id
    assert job.logs("a") == "20000000\n"


def test_a_leader_is_found_by_the_name_that_its_certificate_has(pair):
    federation, standby = pair
    federation.reload(f"advertise = '{federation.url.replace('127.0.0.1', 'localhost')}'\n")
    until(lambda: "localhost" in redirect_of(standby, federation))
    token = federation.token()
    assert tutti.Client([standby, federation.url], token, ca_file=federation.ca_file).clusters()
    if federation.ca_file:
        with pytest.raises(tutti.Error, match="advertise"):
            tutti.Client(standby, token, ca_file=federation.ca_file).clusters()


def test_a_call_that_waits_on_a_frozen_leader_moves_on(pair, tmp_path):
    federation, standby = pair
    client = tutti.Client(f"{federation.url}, {standby}", federation.token(), ca_file=federation.ca_file)
    job = client.submit(one_part(f"echo before; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo after"))
    output = job.wait(30, until="running").follow("a")
    assert next(output) == "before\n"

    federation.signal("broker", signal.SIGSTOP)
    try:
        submitted = []
        submitter = threading.Thread(target=lambda: submitted.append(client.submit(one_part("true"))))
        submitter.start()
        (tmp_path / "go").touch()
        assert "".join(output) == "after\n"
        submitter.join()
        assert submitted[0].wait(30).state == "completed"
    finally:
        federation.signal("broker", signal.SIGCONT)
    assert len(client.jobs(all=True)) == 2
