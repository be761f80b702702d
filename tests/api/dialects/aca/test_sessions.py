"""Dynamic sessions: the wire in both versions, and the three frameworks that speak it."""

import base64
import os

import pytest

from tests.api import scenario

FIRST, LATER = "2024-02-02-preview", "2025-02-02-preview"
JSON = {"content-type": "application/json"}


class Session:
    def __init__(self, http, version=LATER, identifier=None):
        self.identifier = identifier or os.urandom(8).hex()
        self._http, self._query = http, {"identifier": self.identifier, "api-version": version}

    def __call__(self, method, route, *, query=None, **options):
        return self._http.request(method, f"/aca/{route}", params=self._query | (query or {}), **options)

    def run(self, **body):
        return self("POST", "executions", json=body).raise_for_status().json()


@pytest.fixture
def session(server):
    return Session(server.http)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_scenario_through_langchain_llamaindex_and_semantic_kernel(server, framework):
    printed = framework("tests.api.dialects.aca.frameworks", server)
    assert printed.split() == ["LangChain", "LlamaIndex", "SemanticKernel"]


def test_both_versions_share_a_session(server, session):
    first = Session(server.http, FIRST, session.identifier)
    body = {"properties": {"codeInputType": "inline", "executionType": "synchronous", "code": "x = 42; x + 1"}}
    ran = first("POST", "code/execute", json=body).json()["properties"]
    assert (ran["status"], ran["result"], ran["stdout"], ran["stderr"]) == ("Success", 43, "", "")
    code = base64.b64encode(b"{'x': x}").decode()
    ran = session.run(code=code, codeInputType="InlineBase64", executionType="Synchronous", timeoutInSeconds=10**6)
    assert (ran["status"], ran["result"]["executionResult"]) == ("Succeeded", {"x": 42})
    assert session("GET", f"executions/{ran['id']}").json() == ran

    failed = session.run(code="y")
    assert (failed["status"], "NameError" in failed["result"]["stderr"]) == ("Failed", True)
    stranger = Session(server.client(server.new_key("stranger")), LATER, session.identifier)
    assert stranger.run(code="x")["status"] == "Failed"
    assert stranger("GET", f"executions/{ran['id']}").status_code == 404

    assert [session("DELETE", "session").status_code for _ in range(2)] == [204, 204]
    assert session("GET", "session").status_code == 404
    assert session.run(code="x")["status"] == "Failed"


def test_chart_is_the_result_unless_a_value_follows_it(session):
    draw = "import matplotlib.pyplot as plt; plt.plot([1])"
    for code in (draw, f"{draw}; plt.title('a')", f"{draw}; plt.show()"):
        result = session.run(code=code)["result"]["executionResult"]
        assert base64.b64decode(result["base64_data"]).startswith(scenario.PNG)
    assert session.run(code=f"{draw}; 7")["result"]["executionResult"] == 7


def test_status_of_a_command_is_always_a_number(session):
    assert session.run(execCommandAndArgs=["echo", "$HOME; a"])["result"]["stdout"] == "$HOME; a\n"
    assert session.run(shellCommand="exit 3")["status"] == "3"
    late = session.run(shellCommand="sleep 100", timeoutInSeconds=0.2)
    assert (late["status"], "TimeoutError" in late["result"]["stderr"]) == ("124", True)


def test_files_in_folders(server, session):
    assert session("GET", "files").json() == {"value": []}
    session("POST", "files", query={"path": "/mnt/data/in"}, files={"file": ("content", b"abc")}).raise_for_status()

    def listed(**query):
        return [(file["name"], file["type"]) for file in session("GET", "files", query=query).json()["value"]]

    assert listed() == [("in", "directory")]
    assert (listed(recursive=True), listed(path="in")) == ([("in/content", "file")], [("content", "file")])
    assert session("GET", "files/content/content", query={"path": "in"}).content == b"abc"
    assert Session(server.http, FIRST, session.identifier)("GET", "files/content/in/content").content == b"abc"
    assert (session("DELETE", "files/in/content").status_code, listed()) == (204, [])


def test_upload_that_is_labelled_as_json_is_taken(session):
    reply = session("POST", "files/upload", files={"file": ("/mnt/data/a.csv", scenario.SALES * 9999)}, headers=JSON)
    (file,) = reply.raise_for_status().json()["value"]
    assert (file["properties"]["filename"], file["properties"]["size"]) == ("a.csv", len(scenario.SALES) * 9999)


def test_blocked_file_is_not_given(session):
    session.run(shellCommand="cp /bin/ls ls.csv")
    assert session("GET", "files/ls.csv/content").json()["error"]["code"] == "executable_rejected"


@pytest.mark.parametrize(
    ("route", "options", "said"),
    [
        ("executions", {"json": {}}, "one of code, shellCommand"),
        ("executions", {"json": {"code": "1", "executionType": "Asynchronous"}}, "Asynchronous executions"),
        ("executions", {"json": {"code": "é", "codeInputType": "InlineBase64"}}, "base64"),
        ("executions", {"json": {"code": "1"}, "query": {"identifier": ""}}, "identifier"),
        ("executions", {"json": {"code": "1"}, "query": {"api-version": "v1"}}, "api-version"),
        ("code/execute", {"json": {"code": "1"}}, "properties"),
        ("files/upload", {"json": {}}, "multipart"),
        ("files", {"files": {"file": ("a.csv", b"a")}, "query": {"path": "/etc"}}, "leads out"),
    ],
)
def test_bad_request_is_explained(session, route, options, said):
    reply = session("POST", route, **options)
    assert (reply.status_code, said in reply.json()["error"]["message"]) == (400, True), reply.text
