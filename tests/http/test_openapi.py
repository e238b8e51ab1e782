import api
import pytest
from openapi_spec_validator import validate


def test_the_document_is_valid_and_needs_no_token(federation):
    document = api.Api(federation, None).ok("GET", "openapi.json")
    validate(document)
    names = [each.get("name") for each in document["paths"]["/v1/jobs"]["post"]["parameters"]]
    assert {"time", "on", "array", "label"} <= set(names)


def test_every_other_route_needs_a_token(federation):
    visitor = api.Api(federation, None)
    for path, operations in visitor.document["paths"].items():
        for method in set(operations) - {"parameters"} if path != "/v1/openapi.json" else ():
            answer = visitor(method.upper(), path.removeprefix("/v1/").replace("{", "").replace("}", ""))
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Bearer realm="tutti"')


def test_a_read_only_token_changes_nothing(federation):
    reader = api.Api(federation, federation.token("--read-only", user="admin"))
    for path, operations in reader.document["paths"].items():
        for method in set(operations) - {"parameters", "get"} if path != "/v1/windows" else ():
            path = path.removeprefix("/v1/").replace("{", "").replace("}", "")
            assert reader.refusal(method.upper(), path) == "403 this token is read-only"
    assert reader.ok("POST", "windows", "duration: 1m\nparts: [{nodes: 1, command: x}]")["windows"]


def test_unknown_routes_methods_and_parameters_are_named(alice):
    assert alice.refusal("GET", "job").startswith("404 there is no such route")
    assert alice("PUT", "jobs").headers["Allow"] == "POST, GET, DELETE"
    assert alice.refusal("GET", "jobs?stat=failed") == "400 'stat' is not known here; did you mean 'state'?"
    assert alice.refusal("GET", "jobs?all=perhaps").startswith("400")


def test_every_operation_has_been_exercised(alice, request):
    modules = {item.path.name for item in request.session.items}
    if request.config.option.keyword or modules != {
        path.name for path in request.path.parent.glob("test_*.py")
    }:
        pytest.skip("only some of the tests were run")
    paths = alice.document["paths"].values()
    assert {
        each["operationId"] for path in paths for each in path.values() if isinstance(each, dict)
    } == api.exercised
