"""A plain HTTP client that checks every answer against the broker's own OpenAPI document."""

import http.client
import json
import re
import ssl
from dataclasses import dataclass

import jsonschema

# The operations that have answered with success, over all tests.
exercised = set()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def closed(schema):
    """The document lets later releases add members. Here a member that it lacks is an error."""
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **copy} if "properties" in schema and "type" in schema else copy


class Api:
    def __init__(self, federation, token):
        self.federation = federation
        self.token = token
        self.document = self.raw("GET", "/v1/openapi.json").json
        self._components = closed(self.document["components"])

    def connect(self):
        if not self.federation.ca_file:
            return http.client.HTTPConnection("127.0.0.1", self.federation.port, timeout=30)
        context = ssl.create_default_context(cafile=self.federation.ca_file)
        return http.client.HTTPSConnection("127.0.0.1", self.federation.port, timeout=30, context=context)

    def open(self, method, path, body=None, headers=None):
        """Returns the response without reading its body."""
        connection = self.connect()
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            method,
            path,
            content.encode() if isinstance(content, str) else content,
            {**token, **(headers or {})},
        )
        return connection.getresponse()

    def raw(self, *arguments, **options):
        with self.open(*arguments, **options) as response:
            return Answer(response.status, response.headers, response.read())

    def __call__(self, method, path, body=None, headers=None):
        answer = self.raw(method, "/v1/" + path, body, headers)
        self.check(method, "/v1/" + path, answer)
        return answer

    def ok(self, *arguments, **options):
        answer = self(*arguments, **options)
        assert answer.status < 300, answer.body
        return answer.json if answer.headers.get_content_type() == "application/json" else answer.body

    def refusal(self, *arguments, **options):
        answer = self(*arguments, **options)
        assert answer.status >= 400, answer.body
        return f"{answer.status} {answer.json['detail']}"

    def run(self, job, query=""):
        return self.ok("GET", f"jobs/{self.ok('POST', 'jobs' + query, job)['id']}?until=ended&timeout=30s")

    def check(self, method, path, answer):
        if answer.status >= 400:
            described = self._components["responses"]["Problem"]
            assert answer.json["status"] == answer.status
        else:
            operation = self._operation_for(method, path.split("?")[0])
            described = operation["responses"][str(answer.status)]
            exercised.add(operation["operationId"])
        if answer.status != 101:
            kind = answer.headers.get_content_type()
            media = described["content"][kind]
            if kind.endswith("json"):
                self.validate(answer.json, media["schema"])

    def validate(self, value, schema):
        jsonschema.Draft202012Validator({**schema, "components": self._components}).validate(value)

    def _operation_for(self, method, path):
        for template, operations in self.document["paths"].items():
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template.replace("{path}", ".+")), path):
                return operations[method.lower()]
        raise AssertionError(f"{path} is not in the document")


def next_event(response):
    """The fields of the next server-sent event that has data, or None at the stream's end."""
    fields = {}
    for line in response:
        if line == b"\n" and "data" in fields:
            return {**fields, "data": json.loads(fields["data"])}
        name, _, value = line.decode().rstrip("\n").partition(": ")
        fields[name] = value
    return None
