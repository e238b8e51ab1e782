import http.client
import tomllib

import pytest
from api import Api
from federation import until


def assert_is_cut(stream):
    with pytest.raises((ConnectionError, http.client.IncompleteRead)):
        stream.read()


def test_only_a_hash_is_kept_and_it_survives_a_restart(federation, alice):
    federation.restart_broker()
    assert alice.ok("GET", "whoami")["user"] == "alice"
    secret = alice.token.removeprefix("tutti_").encode()
    assert not [
        path for path in federation.folder.rglob("*") if path.is_file() and secret in path.read_bytes()
    ]
    assert (federation.folder / "tokens.toml").stat().st_mode & 0o077 == 0
    assert Api(federation, alice.token[:-1]).refusal("GET", "jobs").startswith("401")


def test_a_token_expires_and_takes_its_streams_with_it(federation):
    brief = Api(federation, federation.token("--expires=3s"))
    assert_is_cut(brief.open("GET", "/v1/events"))
    assert brief.refusal("GET", "jobs").startswith("401")
    assert federation.json("token", "list", user="alice") == []
    assert "at most 365d" in federation.tutti("token", "create", "--expires=400d", check=False).stderr


def test_a_token_is_revoked_by_its_user_or_an_administrator(federation, alice, bob, admin):
    (listed,) = alice.ok("GET", "tokens")
    assert [listed] == federation.json("token", "list", user="alice")
    assert bob.refusal("DELETE", f"tokens/{listed['id']}").startswith("404")
    assert bob.refusal("GET", "tokens?all-users").startswith("403")
    stream = alice.open("GET", "/v1/events")
    admin.ok("DELETE", f"tokens/{listed['id']}")
    assert_is_cut(stream)
    bob.ok("DELETE", f"tokens/{bob.ok('GET', 'tokens')[0]['id']}")
    assert [each["user"] for each in admin.ok("GET", "tokens?all-users")] == ["admin"]


def test_a_token_that_another_made_does_not_outlive_it(federation):
    parent = Api(federation, federation.token("--expires=1h"))
    made = parent.ok("POST", "tokens", {"expires": "30d", "read-only": True, "name": 'a "portal"'})
    child = Api(federation, made["token"])
    assert child.ok("GET", "whoami") == {**parent.ok("GET", "whoami"), "read_only": True}
    federation.restart_broker()
    federation.tutti("token", "revoke", parent.token)
    assert child.refusal("GET", "jobs").startswith("401")


@pytest.mark.parametrize("by_editing", [False, True])
def test_tokens_die_with_their_user_and_stay_dead(federation, alice, by_editing):
    members = federation.folder / "members.toml"
    key = tomllib.loads(members.read_text())["users"]["alice"]
    stream = alice.open("GET", "/v1/events")
    if by_editing:
        members.write_text(members.read_text().replace(f'alice = "{key}"', ""))
    federation.tutti(*(["reload"] if by_editing else ["revoke", "user", "alice"]), user="admin")
    assert_is_cut(stream)
    federation.tutti("enroll", "user", "alice", key, user="admin")
    federation.restart_broker()
    assert alice.refusal("GET", "jobs").startswith("401")


def test_sign_in_can_be_required_for_the_page(federation, alice):
    federation.reload("require-sign-in = true")
    visitor = Api(federation, None)
    for path in ("/overview.json", "/job.json?id=1", "/timeline.json", "/timeline.svg"):
        assert (visitor.raw("GET", path).status, alice.raw("GET", path).status) == (401, 200)
    assert {visitor.raw("GET", path).status for path in ("/", "/page.js", "/healthz", "/metrics")} == {200}
    federation.reload("")
    until(lambda: visitor.raw("GET", "/overview.json").status == 200)
