import base64
import hmac
import json
import shutil
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from api import Api
from federation import pair_job, until


class Issuer:
    def __init__(self):
        script = Path(__file__).with_name("issuer.js")
        self._process = subprocess.Popen(
            ["node", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.url = json.loads(self._process.stdout.readline())
        self("add_key", algorithm="RS256", kid="first")

    def __call__(self, action, **arguments):
        print(json.dumps({"action": action, **arguments}), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def token(self, kid="first", header=None, **claims):
        return self("sign", kid=kid, header=header, claims={"aud": "tutti", "sub": "alice", **claims})

    def close(self):
        self._process.communicate(timeout=30)


@pytest.fixture
def issuers():
    probe = ["node", "-e", "require.resolve('oauth2-mock-server')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode != 0:
        pytest.skip("oauth2-mock-server is not installed")
    made = [Issuer(), Issuer()]
    yield made
    for each in made:
        each.close()


def settings_for(issuer, claim="sub", more=""):
    return (
        f"[web.oidc]\nissuer = '{issuer.url}'\naudience = ['tutti', 'portal']\nuser-claim = '{claim}'\n{more}"
    )


@pytest.fixture
def federation(start, issuers):
    return start(web=settings_for(issuers[0]))


def verdict(federation, token):
    answer = Api(federation, token)("GET", "whoami")
    return answer.json["user"] if answer.status == 200 else f"{answer.status} {answer.json['detail']}"


def encoded(value):
    return (
        base64.urlsafe_b64encode(value if isinstance(value, bytes) else json.dumps(value).encode())
        .decode()
        .rstrip("=")
    )


def test_a_token_from_the_issuers_own_endpoint_runs_a_job(federation, issuers):
    form = urllib.parse.urlencode(
        {"grant_type": "password", "username": "bob", "client_id": "portal"}
    ).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    granted = json.load(opener.open(issuers[0].url + "/token", form))
    assert "'aud'" in verdict(federation, granted["access_token"])
    assert (
        verdict(federation, granted["id_token"])
        == "403 the user 'johndoe' is not enrolled; ask an administrator"
    )
    federation.tutti("enroll", "user", "johndoe", "ab" * 32, user="admin")
    assert verdict(federation, granted["id_token"]) == "johndoe"
    assert Api(federation, issuers[0].token(sub="bob")).run(pair_job())["user"] == "bob"
    assert verdict(federation, federation.token()) == "alice"


def test_every_algorithm_with_a_public_key_is_taken(federation, issuers):
    algorithms = ["RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
    for algorithm in algorithms:
        issuers[0]("add_key", algorithm=algorithm, kid=algorithm)
    assert {verdict(federation, issuers[0].token(each, aud=["other", "tutti"])) for each in algorithms} == {
        "alice"
    }


def test_tokens_with_the_wrong_claims_are_refused(federation, issuers):
    issuer, other = issuers
    now = int(time.time())
    assert verdict(federation, issuer.token(exp=now - 1)) == "401 the token has expired"
    assert verdict(federation, issuer.token(nbf=now + 600)) == "401 the token is not valid yet"
    assert (
        verdict(federation, issuer.token(aud="mail"))
        == "401 the token is meant for another audience than this broker"
    )
    assert (
        verdict(federation, other.token())
        == "401 the token is from an issuer that this broker does not trust"
    )
    assert verdict(federation, issuer.token(sub=["alice"])).startswith("401")
    assert verdict(federation, issuer.token(sub="alpha")).startswith("403")

    federation.reload(settings_for(issuer, "email"))
    assert verdict(federation, issuer.token()).startswith("401")
    assert verdict(federation, issuer.token(email="bob", email_verified=True)) == "bob"
    assert "not verified" in verdict(federation, issuer.token(email="bob", email_verified=False))


def test_forged_tokens_are_refused(federation, issuers):
    issuer, other = issuers
    header, _, signature = issuer.token().split(".")
    claims = encoded({"iss": issuer.url, "aud": "tutti", "sub": "admin", "exp": int(time.time()) + 600})
    symmetric = f"{encoded({'alg': 'HS256', 'kid': 'first'})}.{claims}"
    forgeries = [
        f"{header}.{claims}.{signature}",
        f"{header}.{claims}.",
        f"{encoded({'alg': 'none'})}.{claims}.",
        f"{symmetric}.{encoded(hmac.digest(b'', symmetric.encode(), 'sha256'))}",
        f"{encoded({'alg': 'ES256', 'kid': 'first'})}.{claims}.{encoded(bytes(64))}",
        other.token(iss=issuer.url, header={"jku": other.url + "/jwks"}),
        f"{encoded([])}.{encoded([])}.",
        "a.b.c",
    ]
    assert [verdict(federation, each)[:3] for each in forgeries] == ["401"] * len(forgeries)


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(federation, issuers):
    issuer = issuers[0]
    federation.reload(settings_for(issuer, more="key-refresh = '2s'"))
    old = issuer.token()
    assert verdict(federation, old) == "alice"
    issuer("add_key", algorithm="ES256", kid="second")
    new = issuer.token("second")
    assert (verdict(federation, new), verdict(federation, old)) == ("alice", "alice")

    issuer("stop")
    time.sleep(2)
    assert verdict(federation, old) == "alice"
    assert verdict(federation, old[:-8] + "A" * 8).startswith("503")

    issuer("start_without_keys")
    until(lambda: verdict(federation, old).startswith("401"))
    issuer("add_key", algorithm="RS256", kid="first")
    assert verdict(federation, issuer.token()) == "alice"
