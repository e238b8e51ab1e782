"""Runs the real broker and agents on loopback, in a folder that is private to one test."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("TUTTI_BIN", SOURCE / "build/bin")).resolve()


def free_port():
    """Leaves the port in TIME_WAIT, so that for a minute only a server that names it can have it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def make_certificate(folder, name="web"):
    subprocess.run(
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN={name}"
        f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem".split(),
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return folder / f"{name}.pem"


def pair_job(command="true", **more):
    """A job with the part a on one node of alpha, and the part b on one node of beta."""
    parts = [
        {"name": name, "cluster": cluster, "nodes": 1, "command": command}
        for name, cluster in (("a", "alpha"), ("b", "beta"))
    ]
    return {"duration": "1m", "parts": parts, **more}


def one_part(command, **more):
    return {
        "duration": "1m",
        "parts": [{"name": "a", "cluster": "alpha", "nodes": 1, "command": command, **more}],
    }


class Federation:
    """Its clusters are alpha and beta, and its users admin, alice and bob."""

    def __init__(self, folder, web="", tls=False, init=()):
        self.folder = folder
        self.port = free_port()
        self.ca_file = make_certificate(folder) if tls else None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._daemons = {}
        listen = f"tcp://127.0.0.1:{free_port()}"
        self.tutti(
            "init",
            ".",
            f"--listen={listen}",
            "--user=alice",
            "--user=bob",
            "--cluster=alpha=4x4",
            "--cluster=beta=4x4",
            *init,
        )
        certificate = "certificate = 'web.pem'\nkey-file = 'web.key'\n" if tls else ""
        self._config = (
            folder / "broker.toml"
        ).read_text() + f"\n[web]\nlisten = '127.0.0.1:{self.port}'\n{certificate}"
        self.configure(web)

    def configure(self, web):
        """The text follows the keys of [web] that are there already."""
        (self.folder / "broker.toml").write_text(self._config + web)

    def reload(self, web):
        self.configure(web)
        self.tutti("reload", user="admin")

    def start(self):
        for name in ("broker", "alpha", "beta"):
            self.launch(name)
        self.await_clusters()

    def await_clusters(self):
        try:
            until(lambda: all(each["state"] == "up" for each in self.json("clusters")))
        except AssertionError:
            for name, daemon in self._daemons.items():
                print(f"{name}, with the status {daemon.poll()}:")
                print((self.folder / f"{name}.log").read_text())
            raise

    def launch(self, name):
        is_broker = name in ("broker", "standby")
        program = "tutti-broker" if is_broker else "tutti-agent"
        config = f"{name}.toml" if is_broker else f"agents/{name}.toml"
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen(
                [PROGRAMS / program, "--config", config],
                cwd=self.folder,
                env=self._environment(),
                stderr=log,
                stdout=log,
            )

    def kill(self, name):
        daemon = self._daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def signal(self, name, number):
        self._daemons[name].send_signal(number)

    def restart_broker(self):
        self.kill("broker")
        self.launch("broker")
        self.await_clusters()

    def stop(self):
        """Parts outlive their agents, so the jobs are cancelled first. Each daemon must end cleanly."""
        try:
            if len(self._daemons) >= 3:
                self.tutti(
                    "cancel",
                    "--all-users",
                    "--state=pending,reserved,starting,running",
                    user="admin",
                    check=False,
                )
                until(lambda: not self.json("jobs"))
        finally:
            for daemon in self._daemons.values():
                daemon.terminate()
            statuses = {name: daemon.wait(30) for name, daemon in self._daemons.items()}
        assert not any(statuses.values()), (self.folder / "broker.log").read_text()[-2000:]

    def tutti(self, *words, user="alice", check=True):
        environment = {**self._environment(), "TUTTI_CONFIG": f"users/{user}.toml"}
        done = subprocess.run(
            [PROGRAMS / "tutti", *map(str, words)],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done.stdout if check else done

    def json(self, *words, user="admin"):
        return json.loads(self.tutti(*words, "--json", user=user))

    def token(self, *options, user="alice"):
        return self.tutti("token", "create", *options, user=user).strip()

    def environment(self):
        """For a program that is a client of alice's."""
        return {
            **self._environment(),
            "TUTTI_URL": self.url,
            "TUTTI_TOKEN": self.token(),
            "TUTTI_CA_FILE": str(self.ca_file or ""),
        }

    def _environment(self):
        sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        return {
            "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "SLURM_CONF": "/dev/null",
            **sanitizers,
        }
