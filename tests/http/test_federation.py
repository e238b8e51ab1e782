import subprocess

from federation import PROGRAMS, pair_job, until


def test_listings_are_those_of_the_commands(federation, alice):
    federation.reload(
        "[banks.physics]\nusers = ['alice']\n"
        "[queues.batch]\n[policy]\njobspec.defaults.system.queue = 'batch'"
    )
    alice.run(pair_job("sleep 1"))
    alice.ok("POST", "jobs?not-before=%2B1h", pair_job())
    until(lambda: alice.ok("GET", "jobs?state=reserved"))
    for name in ("bookings", "queues", "usage"):
        assert alice.ok("GET", name) == federation.json(name) != []
    assert [each["name"] for each in alice.ok("GET", "clusters?limit=1&offset=1")] == ["beta"]
    assert alice("GET", "clusters?limit=1").headers["Link"] == '</v1/clusters?limit=1&offset=1>; rel="next"'
    assert [each["job"] for each in alice.ok("GET", "timeline?cluster=alpha")["bookings"]] == [2, 2]
    assert b">2 a</text>" in alice.ok(
        "GET", "timeline?start=%2B59m&end=%2B62m", headers={"Accept": "image/svg+xml"}
    )
    assert alice.ok("GET", "banks")[0]["users"][0]["user"] == "alice"


def test_an_administrator_drains_and_resumes(alice, admin):
    drain = {"hosts": "beta[0-2]", "end": "+2h", "reason": "firmware"}
    assert alice.refusal("POST", "clusters/beta/drain", drain).startswith("403")
    assert admin.refusal("POST", "clusters/beta/drain", {"hosts": ""}).startswith("400")
    assert admin.refusal("POST", "clusters/beta/drain", {"hosts": []}).startswith("400")
    assert admin.refusal("POST", "clusters/gamma/drain").startswith("404")
    admin.ok("POST", "clusters/beta/drain", drain)
    shown = until(lambda: alice.ok("GET", "clusters")[1]["drains"])[0]
    job = {"duration": "1m", "parts": [{"cluster": "beta", "nodes": 2, "command": "true"}]}
    assert alice.ok("POST", "windows", job)["earliest"]["start"] >= shown["end"]
    admin.ok("POST", "clusters/beta/resume")
    until(lambda: not alice.ok("GET", "clusters")[1]["drains"])


def test_an_administrator_manages_members_and_the_configuration(federation, alice, admin):
    for kind, key in (("users", "ab" * 32), ("clusters", "cd" * 32)):
        assert alice.refusal("PUT", f"{kind}/carol", {"key": key}).startswith("403")
        admin.ok("PUT", f"{kind}/carol", {"key": key})
        assert key in (federation.folder / "members.toml").read_text()
        admin.ok("DELETE", f"{kind}/carol")
        assert admin.refusal("DELETE", f"{kind}/carol").startswith("404")
    assert admin.ok("POST", "reload")["note"] == "the new configuration is in force"
    federation.configure("proxies = ['proxy.example.org']")
    assert "is not a numeric address" in admin.refusal("POST", "reload")


def test_a_restored_backup_is_recovered_and_revives_no_token(federation, alice, admin):
    alice.ok("POST", "jobs", pair_job(priority=0))
    subprocess.run(
        [PROGRAMS / "tutti-broker", "--config=broker.toml", "--backup=copy.db"],
        cwd=federation.folder,
        check=True,
    )
    federation.tutti("token", "revoke", alice.token)
    federation.kill("broker")
    (store,) = federation.folder.rglob("broker.db")
    for path in store.parent.glob("broker.db*"):
        path.unlink()
    (federation.folder / "copy.db").rename(store)
    federation.launch("broker")
    until(lambda: all(each["last_heard"] for each in federation.json("clusters")))
    assert alice.refusal("GET", "jobs").startswith("401")
    assert admin.ok("GET", "jobs/1")["reason_code"] == "recovering"
    admin.ok("POST", "recover", {"force": False})
    assert admin.ok("GET", "jobs/1")["reason_code"] != "recovering"
