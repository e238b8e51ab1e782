import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

from api import next_event
from federation import one_part, pair_job, until

HELD = pair_job(priority=0)


def ids_of(jobs):
    return [job["id"] for job in jobs]


def test_a_job_runs_and_is_shown_as_the_command_shows_it(federation, alice):
    answer = alice("POST", "jobs", pair_job("echo $TUTTI_PART", name="\N{ROCKET} <b>"))
    assert (answer.status, answer.headers["Location"], answer.json["user"]) == (201, "/v1/jobs/1", "alice")
    job = alice.ok("GET", "jobs/1?until=ended")
    assert (job["state"], job["name"]) == ("completed", "\N{ROCKET} <b>")
    assert job == federation.json("show", 1)
    assert job["parts"][0]["finished"] < job["parts"][0]["end"]
    assert alice.ok("GET", "jobs?all") == federation.json("jobs", "--all")
    assert alice.ok("GET", "jobs/1/logs/b") == b"b\n"


def test_yaml_and_scripts_are_read_with_overrides(alice):
    yaml = "\ufeffduration: 1m\r\nparts:\r\n- {name: a, nodes: 1, command: echo $WHO}\r\n"
    job = alice.run(yaml, "?on=beta&env=WHO%3Dworld&label=study%3Dstorm&filename=first.yaml")
    assert (job["name"], job["labels"], job["parts"][0]["cluster"]) == ("first", {"study": "storm"}, "beta")
    assert alice.ok("GET", "jobs/1/logs/a") == b"world\n"

    script = alice.ok("POST", "jobs?arg=x&dry-run", "#!/bin/sh\n#SBATCH -N 2 -t 5\necho $1\n")
    assert (script["duration"], script["parts"][0]["launch"]["arguments"]) == (300, ["x"])
    assert "sends no notifications" in alice.ok("POST", "jobs?notify=ended", HELD)["notes"][0]


def test_bad_and_impossible_jobs_are_told_apart(alice):
    assert re.match(
        "400 job:3: .*did you mean 'nodes'",
        alice.refusal("POST", "jobs", "duration: 1m\nparts:\n- {node: 1}"),
    )
    assert alice.refusal("POST", "jobs?time=5", HELD).startswith("400 time: ")
    assert alice.refusal("POST", "jobs", one_part("true", nodes=99)).startswith("422 ")
    assert alice.refusal("POST", "jobs", b"#" * (2**20 + 1)) == "413 this request's body has at most 1.0 MiB"
    assert alice.ok("GET", "jobs?all") == []


def test_a_description_reaches_nothing_of_the_brokers_host(federation, alice):
    secret = federation.folder / "secret.sh"
    secret.write_text("#!/bin/sh\necho classified\n")
    for key, name in (
        ("script", str(secret)),
        ("script", "secret.sh"),
        ("jobspec", "broker.toml"),
        ("script", "absent"),
    ):
        answer = alice("POST", "jobs", {"duration": "1m", "parts": [{key: name}]})
        assert (answer.status, answer.json["missing_file"]) == (422, name)
    answer = alice("POST", "jobs", one_part("true", inputs=["secret.sh", {"from": str(secret), "to": "x"}]))
    assert answer.json["missing_inputs"] == [
        {"to": "secret.sh", "from": None},
        {"to": "x", "from": str(secret)},
    ]
    assert alice.refusal("POST", "jobs?workdir=.", HELD).startswith("400")
    for directive in ("#SBATCH -t 1 --export=ALL,HOME", "#PBS -V", "#PBS -v HOME", "# flux: -n1 --env=HOME"):
        answer = alice("POST", "jobs?dry-run&time=1m", f"#!/bin/sh\n{directive}\ntrue\n")
        assert str(federation.folder) not in answer.body.decode()


def test_a_key_makes_one_job_even_at_once_and_across_a_restart(federation, alice, bob):
    def submit(user=alice, key="k"):
        return user.ok("POST", "jobs", HELD, {"Idempotency-Key": key})["id"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: submit(), range(8))) == {1}
    federation.restart_broker()
    assert (submit(key='"k"'), submit(bob), submit(key="other")) == (1, 2, 3)


def test_lists_are_paged_filtered_and_searched(alice, bob):
    alice.ok("POST", "jobs?name=Storm+surge", HELD)
    assert bob.ok("POST", "jobs?array=1-2500&label=study%3Dice", HELD)["members"] == 2500
    for order, expected in (("", range(1, 2502)), ("&newest-first", range(2501, 0, -1))):
        path, listed = f"jobs?limit=700{order}", []
        while path:
            answer = alice("GET", path)
            listed += ids_of(answer.json)
            path = re.sub('</v1/(.*)>; rel="next"', r"\1", answer.headers["Link"] or "")
        assert listed == list(expected)
    assert len(alice.ok("GET", "jobs")) == 1000
    assert ids_of(alice.ok("GET", "jobs?search=STORM")) == ids_of(alice.ok("GET", "jobs?user=alice")) == [1]
    assert (
        ids_of(alice.ok("GET", "jobs?search=2400"))
        == ids_of(alice.ok("GET", "jobs?search=2400&newest-first"))
        == [2400]
    )
    assert ids_of(alice.ok("GET", "jobs?search=2[3,5]")) == [4, 6]
    assert ids_of(alice.ok("GET", "jobs?id=1,2[3,5],9999")) == [1, 4, 6]
    assert alice.refusal("GET", "jobs/2[]").startswith("400")
    assert alice.refusal("GET", "jobs/9999").startswith("404 there is no job 9999")


def test_only_the_owner_or_an_administrator_changes_a_job(alice, bob, admin):
    alice.ok("POST", "jobs", HELD)
    for method, path in (
        ("DELETE", ""),
        ("PATCH", ""),
        ("GET", "/logs/a"),
        ("GET", "/spec"),
        ("GET", "/outputs"),
    ):
        assert bob.refusal(
            method, "jobs/1" + path, {"priority": 1} if method == "PATCH" else None
        ).startswith("403")
    assert bob.ok("DELETE", "jobs?state=pending")["affected"] == []
    assert alice.refusal("PATCH", "jobs/1", {"priority": 31}).startswith("403")
    assert alice.refusal("PATCH", "jobs/1", {"duration": 90}).startswith("400 duration")
    assert alice.refusal("PATCH", "jobs/1", {}).startswith("400 say what to change")

    alice.ok("PATCH", "jobs/1", {"duration": "2h", "not_before": "+1d", "priority": 5})
    job = until(lambda: alice.ok("GET", "jobs?state=reserved"))[0]
    assert (job["end"] - job["start"], job["priority"]) == (7200, 5)
    assert admin.ok("DELETE", "jobs/1")["affected"] == [1]
    assert alice.ok("DELETE", "jobs/1") == {"note": "job 1 is cancelled already", "affected": []}
    assert alice.refusal("PATCH", "jobs/1", {"priority": 1}).startswith("409")
    assert alice.refusal("DELETE", "jobs").startswith("400 say which jobs")


def test_an_option_in_the_wrong_place_or_form_is_never_overlooked(alice):
    for throttle in ("%20", "%32"):
        assert "write the % before" in alice.refusal("POST", f"jobs?array=1-40{throttle}", HELD)
    assert alice.ok("POST", "jobs?array=1%2C5-9%252", HELD)["members"] == 6
    assert alice.ok("GET", "jobs/1[]/spec")["array"].endswith("%2")
    assert "takes no body" in alice.refusal("DELETE", "jobs/1", {"dry-run": True})
    assert "takes no body" in alice.refusal("POST", "resubmit?id=1", {"env": {"A": "1"}})
    assert alice.ok("DELETE", "jobs/1", {})["affected"] == [1]


def test_a_spec_can_be_submitted_and_failures_are_run_again(alice):
    alice.ok("POST", "jobs?array=1-3", one_part("exit $((TUTTI_ARRAY_INDEX == 2))"))
    until(lambda: not alice.ok("GET", "jobs"))
    rerun = "resubmit?id=1[]&state=failed&set-name=again&priority=0"
    assert [alice.ok("POST", rerun, headers={"Idempotency-Key": "r"}) for _ in range(2)] == [[4], [4]]
    assert alice.ok("POST", rerun, headers={"Idempotency-Key": "other"}) == []
    assert [job["name"] for job in alice.ok("POST", "resubmit?id=2&set-name=tried&dry-run")] == ["tried"]
    assert alice.ok("GET", "jobs/4")["array"]["index"] == 2
    assert alice.ok("POST", "jobs", alice.ok("GET", "jobs/4/spec"))["name"] == "again"
    assert b"name: again" in alice.ok("GET", "jobs/4/spec", headers={"Accept": "application/yaml"})


def test_logs_honour_ranges(alice):
    alice.run(one_part("seq 400000"))
    whole = "".join(f"{number}\n" for number in range(1, 400001)).encode()
    assert alice.ok("GET", "jobs/1/logs/a") == whole
    for header, first, last in (
        ("0-9", 0, 9),
        ("1000000-", 1000000, len(whole) - 1),
        ("-7", len(whole) - 7, len(whole) - 1),
        ("5-99999999", 5, len(whole) - 1),
    ):
        answer = alice("GET", "jobs/1/logs/a", headers={"Range": f"bytes={header}"})
        assert (answer.status, answer.headers["Content-Range"]) == (206, f"bytes {first}-{last}/{len(whole)}")
        assert answer.body == whole[first : last + 1]
    beyond = alice("GET", "jobs/1/logs/a", headers={"Range": f"bytes={len(whole)}-"})
    assert (beyond.status, beyond.headers["Content-Range"]) == (416, f"bytes */{len(whole)}")
    assert alice.ok("GET", "jobs/1/logs/a?tail=2") == b"399999\n400000\n"
    assert alice.refusal("GET", "jobs/1/logs/z").startswith("404 job 1 has no part 'z'")


def test_a_range_spans_attempts_and_what_a_site_left_out(federation, alice):
    alice.run(
        {
            **one_part("echo attempt $TUTTI_ATTEMPT; exit $((2 - TUTTI_ATTEMPT))"),
            "restarts": {"when": "failed"},
        }
    )
    assert alice.ok("GET", "jobs/1/logs/a?attempt=2").endswith(b"attempt 2\n")
    federation.kill("alpha")
    settings = federation.folder / "agents/alpha.toml"
    settings.write_text("log-limit = '1M'\n" + settings.read_text())
    federation.launch("alpha")
    alice.run(one_part("seq 1000000"))
    for job in (1, 2):
        whole = alice.ok("GET", f"jobs/{job}/logs/a")
        assert whole.decode() == federation.tutti("logs", job, "a")
        answer = alice("GET", f"jobs/{job}/logs/a", headers={"Range": "bytes=4-"})
        assert (answer.body, answer.headers["Content-Range"]) == (
            whole[4:],
            f"bytes 4-{len(whole) - 1}/{len(whole)}",
        )


def test_a_log_is_followed_from_before_its_start_to_its_end(federation, alice):
    alice.ok(
        "POST",
        "jobs?priority=0",
        one_part(f"echo one; until test -e {federation.folder}/go; do sleep 0.1; done; echo two"),
    )
    with alice.open("GET", "/v1/jobs/1/logs/a?follow") as log:
        alice.ok("PATCH", "jobs/1", {"priority": 16})
        assert log.readline() == b"one\n"
        (federation.folder / "go").touch()
        assert log.read() == b"two\n"


def test_a_log_on_a_lost_cluster_is_an_error_and_not_empty(federation, alice):
    alice.run(one_part("echo hello"))
    federation.kill("alpha")
    assert alice.refusal("GET", "jobs/1/logs/a") == "503 cluster alpha does not answer"


def test_a_wait_ends_at_its_timeout(alice):
    alice.ok("POST", "jobs", HELD)
    began = time.monotonic()
    assert alice.ok("GET", "jobs/1?until=running&timeout=1s")["state"] == "pending"
    assert time.monotonic() - began >= 1


def test_events_are_those_of_the_command_and_resume_after_an_id(federation, alice):
    with alice.open("GET", "/v1/events") as stream:
        alice.run(pair_job())
        expected = [json.loads(line) for line in federation.tutti("events").splitlines()]
        events = [next_event(stream) for _ in expected]
    assert [each["data"] for each in events] == expected
    assert [int(each["id"]) for each in events] == [each["cursor"] for each in expected]
    alice.validate(expected[0], {"$ref": "#/components/schemas/Event"})

    federation.restart_broker()
    rest = alice.ok("GET", "events?until-now&after=0", headers={"Last-Event-ID": events[1]["id"]})
    assert re.findall(r"(?m)^id: (\d+)", rest.decode()) == [each["id"] for each in events[2:]]


def test_event_streams_choose_their_jobs(alice):
    alice.ok("POST", "jobs", HELD)
    queries = ("from-now", "id=2&state=cancelled", "label=study%3Dice", "after=99999")
    streams = [alice.open("GET", f"/v1/events?{query}") for query in queries]
    alice.ok("POST", "jobs", HELD)
    alice.ok("POST", "jobs?label=study%3Dice", HELD)
    assert alice.ok("DELETE", "jobs?id=1,2")["affected"] == [1, 2]
    firsts = [next_event(stream)["data"] for stream in streams]
    assert [(each["job"], each["state"]) for each in firsts] == [
        (2, "pending"),
        (2, "cancelled"),
        (3, "pending"),
        (2, "pending"),
    ]


def test_many_streams_each_get_every_event_once(alice):
    streams = [alice.open("GET", "/v1/events") for _ in range(200)]
    alice.ok("POST", "jobs?array=1-50", HELD)
    alice.ok("DELETE", "jobs/1[]")
    expected = re.findall(r"(?m)^id: (\d+)", alice.ok("GET", "events?until-now").decode())
    for stream in streams:
        assert [next_event(stream)["id"] for _ in expected] == expected


def test_an_option_is_not_silently_dropped_or_misread(alice):
    assert alice.refusal("POST", "jobs?array=1&array=2", HELD) == "400 'array' takes only one value"
    assert alice.ok("POST", "windows?not-before=+1h", pair_job())["earliest"]["start"] > time.time() + 3000


def test_a_split_part_is_read_share_by_share(alice):
    alice.run(one_part("echo $TUTTI_CLUSTER | tee o", cluster=None, nodes=6, split=True, outputs="o"))
    for path in ("logs/{}", "outputs/{}/o"):
        assert alice.refusal("GET", "jobs/1/" + path.format("a")).endswith("name one share, such as a.0")
        shares = {alice.ok("GET", "jobs/1/" + path.format(name)) for name in ("a.0", "a.1")}
        assert shares == {b"alpha\n", b"beta\n"}
