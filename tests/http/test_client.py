import contextlib
import io
import itertools
import json
import socket
import socketserver
import tarfile
import threading
import xml.etree.ElementTree as xml
from datetime import datetime, timedelta, timezone

import pytest
import tutti
from federation import free_port, one_part, pair_job
from tutti import _description, _files


@pytest.fixture
def client(federation):
    return tutti.Client(federation.url, federation.token())


@contextlib.contextmanager
def losing_answers(federation, lost):
    """Yields the URL of a relay that passes every request on, and drops the first answers."""
    numbers = itertools.count()

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            head = b"".join(itertools.takewhile(lambda line: line != b"\r\n", self.rfile))
            length = int(head.lower().partition(b"content-length:")[2].split(b"\r")[0] or 0)
            with socket.create_connection(("127.0.0.1", federation.port)) as broker:
                broker.sendall(head + b"\r\n" + self.rfile.read(length))
                answer = broker.makefile("rb").read()
            self.wfile.write(answer if next(numbers) >= lost else answer[: len(answer) // 2])

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()


def test_a_job_is_run_and_read(federation, monkeypatch):
    for name in ("TUTTI_URL", "TUTTI_TOKEN"):
        monkeypatch.setenv(name, federation.environment()[name])
    client = tutti.Client()
    job = client.submit(
        pair_job("echo $WHO from $TUTTI_PART", duration=timedelta(minutes=2)), env={"WHO": "me"}
    )
    assert (job.id, job.wait().state, job.exit_code) == (1, "completed", 0)
    assert (job.logs("b"), job.logs()) == ("me from b\n", "a: me from a\nb: me from b\n")
    assert job.end - job.start == timedelta(minutes=2)
    assert client.submit(one_part("exit 7")).wait().exit_code == 7
    assert [each.id for each in client.jobs(state="failed")] == [2]


def test_refusals_raise_with_the_brokers_words(federation, client):
    with pytest.raises(tutti.Refused, match="alpha") as refusal:
        client.submit(one_part("true", nodes=99))
    assert refusal.value.status == 422
    with pytest.raises(tutti.Refused, match="no job 5"):
        client.job(5)
    with pytest.raises(tutti.Refused, match="not known"):
        tutti.Client(federation.url, "tutti_wrong").jobs()
    with pytest.raises(tutti.Refused, match="unencrypted"):
        tutti.Client("http://broker.invalid", "token")
    with pytest.raises(ValueError, match="label is empty"):
        client.cancel(label={}, state="pending")


def test_a_waiting_job_is_changed_and_cancelled(client):
    start = (datetime.now(timezone.utc) + timedelta(days=1)).replace(microsecond=0)
    assert client.windows(pair_job(), not_before=start).earliest == tutti.Window(start, None)
    job = client.submit(pair_job(start=start), label={"study": "ice"})
    with pytest.raises(TimeoutError, match="still reserved"):
        job.wait(timeout=1)
    assert job.update(priority=3).json["priority"] == 3
    assert client.submit(job.spec(), priority=0).labels == {"study": "ice"}
    assert job.cancel().wait().state == "cancelled"
    assert client.cancel(label={"study": "ice"}) == [2]


def test_lost_answers_make_no_job_twice(federation, client):
    token = federation.token()
    with losing_answers(federation, 3) as url:
        assert tutti.Client(url, token).submit(pair_job(priority=0)).id == 1
    with losing_answers(federation, 10**6) as url, pytest.raises(tutti.Unreachable) as doubt:
        tutti.Client(url, token, timeout=0.5).submit(pair_job(priority=0))
    assert client.submit(pair_job(priority=0), key=doubt.value.key).id == 2
    assert len(client.jobs()) == 2


def test_a_refusal_after_a_lost_answer_is_not_taken_for_a_verdict(federation):
    tokens = iter([federation.token(), "tutti_expired"])
    with losing_answers(federation, 1) as url, pytest.raises(tutti.Unreachable, match="key="):
        tutti.Client(url, lambda: next(tokens)).submit(pair_job(priority=0))


def test_a_wait_keeps_its_time_out_while_the_broker_is_away(federation, client):
    waited_for = [client.submit(pair_job(priority=0), array=array) for array in (None, "1-2")]
    federation.kill("broker")
    for job in waited_for:
        with pytest.raises(TimeoutError, match="no answer from"):
            job.wait(timeout=0.2)


def test_waits_events_and_logs_go_on_across_a_restart(federation, client):
    events = client.events(from_now=True)
    job = client.submit(
        one_part(f"echo one; until test -e {federation.folder}/go; do sleep 0.1; done; echo two")
    )
    output = job.follow("a")
    seen = [next(events)]
    assert next(output) == "one\n"
    federation.kill("broker")
    (federation.folder / "go").touch()
    threading.Timer(1, federation.launch, ["broker"]).start()
    assert job.wait().state == "completed"
    assert "".join(output) == "two\n"
    seen += itertools.islice(events, len(job.history) - 1)
    assert seen == job.history == list(client.events(job.id, follow=False))


def test_no_broker_is_an_error_after_the_timeout():
    with pytest.raises(tutti.Unreachable, match="no answer from http://127.0.0.1"):
        tutti.Client(f"http://127.0.0.1:{free_port()}", "token", timeout=0.2).jobs()


def test_a_job_file_takes_its_scripts_and_inputs_along(federation, client, tmp_path):
    folder = tmp_path / "my work [1]"
    for name in ("params/a.nml", "params/.hidden", "x1.dat", "x2.dat", ".x3.dat", "../outside.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "run.sh").write_text("#!/bin/sh\n#SBATCH -N 1\nfind . -type f | sort >../list; mv ../list .\n")
    (folder / "job.yaml").write_text(
        "duration: 1m\nparts:\n- name: a\n  script: ./run.sh\n  outputs: [list, params]\n"
        "  inputs: [./params/, '*.dat', {from: ../outside.txt, to: in/side}]\n"
    )
    job = client.submit(folder / "job.yaml").wait()
    federation.tutti("submit", "--wait", folder / "job.yaml")
    assert (job.name, job.state) == ("job", "completed")
    assert job.read_output("a", "list") == client.job(2).read_output("a", "list")
    assert (
        job.read_output("a", "list").split()
        == b"./in/side ./params/.hidden ./params/a.nml ./x1.dat ./x2.dat".split()
    )
    assert tmp_path / "out/a/params/a.nml" in job.fetch(tmp_path / "out")

    shared = client.upload(folder / "params", to="p")
    assert client.submit(one_part("cat p/a.nml", inputs=[shared])).wait().logs() == "params/a.nml"
    (folder / "params/link").symlink_to("../../outside.txt")
    for name, why in (("params", "leads out of the folder"), ("absent", "no such file")):
        with pytest.raises(tutti.Refused, match=why):
            client.submit(one_part("true", inputs=[name]), folder=folder)


def test_links_travel_as_they_do_with_the_command(federation, client, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/sub/file").write_text("x")
    links = {"in/down": "sub", "in/sub/up": "..", "in/alias": "sub/file", "named": "in/sub"}
    for name, target in {**links, "in/sub/self": "."}.items():
        (tmp_path / name).symlink_to(target)
    job = one_part("find . -printf '%p %y %l\\n' | sort", inputs=["in", "named", {"from": "in", "to": "a/b"}])
    (tmp_path / "job.json").write_text(json.dumps(job))
    federation.tutti("submit", "--wait", tmp_path / "job.json")
    listed = client.submit(tmp_path / "job.json").wait().logs()
    assert listed == client.job(1).logs()
    assert "./named/self l .\n" in listed
    assert "./a/b/sub/up l ..\n" in listed and "./named/up l ../in\n" in listed and "./in/alias f" in listed


def test_a_broker_gets_no_file_that_the_job_does_not_name(tmp_path):
    class GreedyBroker:
        def json(self, request):
            raise tutti.Refused("", 422, problem)

    for name in ("/etc/passwd", "..", ".", "/"):
        for problem in ({"missing_file": name}, {"missing_inputs": [{"to": "x", "from": name}]}):
            bundle = _description.Bundle(one_part("./run ../data /etc/passwd.d/x"), tmp_path)
            with pytest.raises(tutti.Error, match="the broker asks for"):
                bundle.post(GreedyBroker(), "jobs", {}, {})


@pytest.mark.parametrize("name, link", [("../escaped", ""), ("a/out", "../.."), ("a/planted/escaped", "")])
def test_outputs_stay_in_their_folder(tmp_path, name, link):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
        archive.addfile(member, io.BytesIO())
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "out/a/planted").symlink_to(tmp_path)
    with pytest.raises(tutti.Error, match="would lead out"):
        _files.unpack(io.BytesIO(content.getvalue()), tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_an_array_is_waited_for_whole_and_its_failures_run_again(client, tmp_path):
    array = client.submit(
        one_part('echo $TUTTI_ARRAY_INDEX >n; test $(cat n) != 7 -o -n "$FIXED"', outputs="n"), array="5-8"
    )
    assert array.wait().state == "failed"
    assert array.members().counts() == {"completed": 3, "failed": 1}
    assert [path.read_text() for path in array.fetch(tmp_path)] == ["5\n", "6\n", "7\n", "8\n"]
    assert client.resubmit("1[]", state="failed", env={"FIXED": 1}).wait().counts() == {"completed": 1}
    assert client.resubmit("1[]", state="failed") == []
    client.request("DELETE", "jobs/3/outputs")
    assert [path.read_text() for path in array.fetch(tmp_path / "again")] == ["5\n", "6\n", "7\n", "8\n"]
    client.request("DELETE", "jobs/1/outputs")
    with pytest.warns(UserWarning, match="1 of the members have no outputs"):
        assert len(array.fetch(tmp_path / "fewer")) == 3
    with pytest.raises(tutti.Refused, match="job 1 has no part 'typo'"):
        array.fetch(tmp_path, part="typo")
    assert client.job("2[]").id == 1
    assert len(client.submit(pair_job(priority=0), array="1-1500").cancel().members()) == 1500
    assert (len(client.jobs(all=True)), len(client.jobs(all=True, limit=2)), client.jobs()) == (1505, 2, [])


def test_a_command_runs_inside_a_job(client):
    job = client.submit({"duration": "1m", "parts": [{"name": "a", "nodes": 1}]}, alloc=True).wait(
        until="running"
    )
    assert job.exec("a", "tr a-z A-Z", stdin="loud")["stdout"] == "LOUD"
    assert client.request("GET", "whoami")["user"] == "alice"


def test_what_a_notebook_shows_is_well_formed_and_keeps_text_as_text(client):
    job = client.submit(pair_job(name="<script>$1 & $2", start="+1h", duration="1h"))
    wide = {"duration": "10m", "parts": [{"cluster": "alpha", "nodes": 4, "command": "true"}]}
    shown = [job.refresh(), client.jobs(), client.windows(wide), client.windows(wide, not_before="+55m")]
    pages = [xml.fromstring(f"<div>{each._repr_html_()}</div>") for each in shown]
    assert all("<script>$1 & $2" in "".join(page.itertext()) for page in pages[:2])
    assert [len(page.findall(".//tbody/tr")) for page in pages] == [2, 1, 2, 1]
    assert "1 a" in "".join(xml.fromstring(client.timeline()._repr_svg_()).itertext())


def test_pythons_own_values_mean_what_they_seem_to(client, tmp_path):
    later = timedelta(hours=1)
    array = client.submit(
        pair_job(**{"not-before": later}), array=range(1, 8, 3), label={}, key="st\u00fcrm-\u65e5"
    )
    assert [job.json["array"]["index"] for job in array.members()] == [1, 4, 7]
    assert client.windows(pair_job(), start=later).earliest.start > datetime.now(timezone.utc) + later / 2
    read = client.dry_run("{duration: 1m, parts: [{cores: 1, command: x}]}", on=["alpha", "beta"])
    assert read["parts"][0]["clusters"] == ["alpha", "beta"]
    with pytest.raises(tutti.Refused, match="only one value"):
        client.jobs(user=["alice", "bob"])
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x").write_text("read")
    assert client.submit(one_part("cat in/?", inputs=["in//./x"]), folder=tmp_path).wait().logs() == "read"
    with pytest.raises(tutti.Error, match="absent.pem"):
        tutti.Client("https://127.0.0.1", "token", ca_file="absent.pem")
