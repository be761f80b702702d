"""Google's SDK against a real server. It validates each reply, and drops the fields that it does not know."""

import base64
import io

import httpx
import pydantic
import pytest
from google import genai
from google.genai import errors, types

from tests.api import scenario
from tests.support.scripted import Call, Raw, Run, Say
from tests.support.server import events

CODE = types.Tool(code_execution=types.ToolCodeExecution())
GENERATE = "/gemini/v1beta/models/gemini:generateContent"
REFUSED = Raw(400, {"error": {"message": "no more"}})


def connect(server, key=None):
    options = types.HttpOptions(base_url=f"{server.url}/gemini", retry_options=types.HttpRetryOptions(attempts=1))
    return genai.Client(vertexai=False, api_key=key or server.key, http_options=options)


@pytest.fixture
def client(server):
    with connect(server) as connected:
        yield connected


def ask(client, contents, **config):
    return client.models.generate_content(model="gemini", contents=contents, config={"tools": [CODE]} | config)


def ask_streamed(client, contents, **config):
    """The last chunk, with the parts of all."""
    config = {"tools": [CODE]} | config
    chunks = list(client.models.generate_content_stream(model="gemini", contents=contents, config=config))
    chunks[-1].candidates[0].content.parts = [part for chunk in chunks for part in chunk.parts]
    return chunks[-1]


def python(code):
    return f"```python\n{code}\n```"


def printed(parts):
    return "".join(part.code_execution_result.output for part in parts if part.code_execution_result)


def upload(client, name, content):
    return client.files.upload(file=io.BytesIO(content), config={"mime_type": "text/csv", "display_name": name})


class Chat:
    shows_images, refusal = True, errors.ClientError

    def __init__(self, client):
        self.client, self.uploads = client, []
        self.chat = client.chats.create(model="gemini", config={"tools": [CODE]})

    def upload(self, name, content):
        self.uploads.append(upload(self.client, name, content))

    def run(self, code):
        parts, self.uploads = self.chat.send_message([*self.uploads, python(code)]).parts, []
        self.images = tuple(part.inline_data.data for part in parts if part.inline_data)
        return scenario.Ran(printed(parts), self.images)

    def stream(self, code):
        return [printed(chunk.parts) for chunk in self.chat.send_message_stream(python(code))]

    def download(self, _):
        (image,) = self.images
        return image


def test_the_shared_scenario(server, client):
    chat = Chat(client)
    scenario.play(chat, server.http)
    assert sum(turn.role == "user" for turn in chat.chat.get_history(curated=True)) == 5


@pytest.mark.parametrize("how", [ask, ask_streamed])
def test_a_reply_has_code_result_text_and_a_grounding(server, client, how):
    reply = how(client, python("print(6 * 7)"))
    code, result, text = reply.parts
    assert (code.executable_code.code, code.executable_code.language) == ("print(6 * 7)\n", types.Language.PYTHON)
    assert result.code_execution_result == types.CodeExecutionResult(
        outcome="OUTCOME_OK", output="42\n", id=code.executable_code.id
    )
    assert (text.text, reply.candidates[0].finish_reason) == ("The result is 42", types.FinishReason.STOP)
    assert reply.usage_metadata.total_token_count == 30
    assert server.http.get(f"/v1/groundings/{reply.response_id}").json()["mode"] == "grounded_on_artifacts"


def test_every_field_of_the_stream_but_our_own_is_known_to_the_sdk(server):
    body = {"contents": {"parts": {"text": python("1 / 0")}}, "tools": {"code_execution": {}}}
    with server.client(None) as http:
        path = "/gemini/v1beta/models/gemini:streamGenerateContent"
        sent = events(http.post(path, params={"alt": "sse", "key": server.key}, json=body))
    assert sent[-1].pop("grounding")["interpreter_ran"]
    assert sent[-1].pop("notices") == []
    chunks = [types.GenerateContentResponse.model_validate(chunk) for chunk in sent]
    assert chunks[1].parts[0].code_execution_result.outcome == types.Outcome.OUTCOME_FAILED
    assert [chunk.candidates[0].finish_reason for chunk in chunks] == [None, None, types.FinishReason.STOP]


def test_the_id_or_the_signature_alone_leads_to_the_container(client):
    code, _, text = ask(client, python("kept = 20")).parts
    for part in (text, types.Part(executable_code=code.executable_code)):
        history = [types.UserContent("Keep it."), types.ModelContent([part]), types.UserContent(python("print(kept)"))]
        assert printed(ask(client, history).parts) == "20\n"
    assert "NameError" in printed(ask(client, python("kept")).parts)


def test_inline_files_reach_the_code_once_however_often_they_are_replayed(client):
    chat = client.chats.create(model="gemini", config={"tools": [CODE]})
    table = types.Part.from_bytes(data="a\n???>>>ÿ\n".encode(), mime_type="text/csv")  # both alphabets differ here
    look = python("import os\nprint([(name.split('-')[-1], open(name).read()) for name in os.listdir()])")
    for message in ([table, look], look):
        assert printed(chat.send_message(message).parts) == "[('input_file_0.csv', 'a\\n???>>>ÿ\\n')]\n"


def test_a_shown_chart_is_inline_and_another_file_is_for_download(client):
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nopen('out.csv', 'w').write('a\\n1\\n')"
    parts = ask(client, python(code)).parts
    (chart,), (table,) = (
        [getattr(p, kind) for p in parts if getattr(p, kind)] for kind in ("inline_data", "file_data")
    )
    assert (chart.mime_type, chart.data[:8]) == ("image/png", scenario.PNG)
    assert client.files.get(name=table.file_uri).display_name == "out.csv"
    assert client.files.download(file=table.file_uri) == b"a\n1\n"


@pytest.mark.parametrize("streams", [False, True])
def test_the_sdk_makes_the_callers_calls_beside_code(server, client, streams):
    def rate(of: str) -> str:
        """The rate of a currency."""
        return f"rate of {of}"

    calls = [Call("rate", {"of": "EUR"}), Call("rate", {"of": "GBP"})]
    server.model.script(Run("base = 200"), calls, Run("print(base * 3)"), Say("It is 600."))
    chat = client.chats.create(model="gemini", config={"tools": [CODE, rate]})
    replies = list(chat.send_message_stream("Convert.")) if streams else [chat.send_message("Convert.")]
    assert replies[-1].parts[-1].text == "It is 600."
    told = [message["content"] for message in server.model.requests[-1]["messages"] if message["role"] == "tool"]
    assert told[1:3] == ['{"result": "rate of EUR"}', '{"result": "rate of GBP"}']
    offered = server.model.requests[0]["tools"][1]["function"]["parameters"]
    assert (offered["type"], offered["properties"]["of"]["type"]) == ("object", "string")


def test_a_function_can_be_demanded(server, client):
    server.model.script(Call("second"))
    tools = [{"function_declarations": [{"name": "first"}, {"name": "second"}]}]
    calling = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["second"]}}
    assert [call.name for call in ask(client, "Go.", tools=tools, tool_config=calling).function_calls] == ["second"]
    sent = server.model.requests[0]
    assert (sent["tool_choice"], [tool["function"]["name"] for tool in sent["tools"]]) == ("required", ["second"])


def test_without_the_tool_it_is_plain_chat(server, client):
    server.model.script(Say("Hel", cut_short=True))
    reply = ask(client, "Hi", tools=[], system_instruction="Be brief.", temperature=0.5, max_output_tokens=9, top_k=3)
    assert (reply.text, reply.candidates[0].finish_reason) == ("Hel", types.FinishReason.MAX_TOKENS)
    assert (server.model.shown("system"), server.model.requests[0]["temperature"]) == ("Be brief.", 0.5)
    assert "tools" not in server.model.requests[0]


def test_output_is_held_to_a_schema_in_googles_form(server, client):
    class Row(pydantic.BaseModel):
        unit_name: str
        note: str | None

    server.model.script(Say('[{"unit_name": 5}]'), Say('[{"unit_name": "kg", "note": null}]'))
    reply = ask(client, "List them.", tools=[], response_mime_type="application/json", response_schema=list[Row])
    assert (reply.parsed, len(server.model.requests)) == ([Row(unit_name="kg", note=None)], 2)


@pytest.mark.parametrize("how", [ask, ask_streamed])
def test_a_failure_is_an_error_until_code_has_run_and_then_is_in_the_reply(server, client, how):
    server.model.script(REFUSED)
    with pytest.raises(errors.ServerError, match="UNAVAILABLE"):
        how(client, "Hello")
    server.model.script(Run("print(1)"), REFUSED)
    reply = how(client, "Hello")
    assert (reply.candidates[0].finish_reason, printed(reply.parts)) == (types.FinishReason.OTHER, "1\n")
    assert "was not finished" in reply.parts[-1].text


@pytest.mark.slow
def test_a_stream_outlasts_a_silence(client):
    assert printed(ask_streamed(client, python("import time\ntime.sleep(5.5)\nprint('late')")).parts) == "late\n"


@pytest.mark.parametrize(
    ("contents", "config", "named"),
    [
        ("Hi", {"tools": [{"google_search": {}}]}, "googleSearch"),
        ("Hi", {"candidate_count": 2}, "candidateCount"),
        ("Hi", {"response_modalities": ["IMAGE"]}, "responseModalities"),
        ("Hi", {"stop_sequences": ["END"]}, "stopSequences"),
        ("Hi", {"cached_content": "cachedContents/a"}, "cachedContent"),
        (types.Part.from_bytes(data=b"a\n1\n", mime_type="text/csv"), {"tools": []}, "read by code"),
        (types.Part.from_uri(file_uri="gs://bucket/a.csv", mime_type="text/csv"), {}, "fetches no URLs"),
        (types.Part.from_bytes(data=b"\x7fELF\x02\x01\x01" + bytes(200), mime_type="text/csv"), {}, "EXECUTABLE"),
        (types.Part.from_function_response(name="stray", response={}), {}, "stray"),
    ],
)
def test_what_is_lacking_or_wrong_is_named(client, contents, config, named):
    with pytest.raises(errors.ClientError, match=named) as refused:
        ask(client, contents, **config)
    assert (refused.value.code, refused.value.status) == (400, "INVALID_ARGUMENT")


def test_a_wrong_key_language_and_method_are_refused(server, client):
    with connect(server, "wrong") as stranger, pytest.raises(errors.ClientError, match="UNAUTHENTICATED"):
        ask(stranger, "Hello")
    with pytest.raises(errors.ClientError, match="countTokens"):
        client.models.count_tokens(model="gemini", contents="Hello")
    foreign = {"role": "model", "parts": [{"executableCode": {"language": "RUST", "code": ""}}]}
    assert "not RUST" in server.http.post(GENERATE, json={"contents": [foreign]}).json()["error"]["message"]


def test_a_file_in_several_parts_arrives_whole_and_files_are_paged(server, tmp_path):
    content = b"a,b\n" + b"1000,2000\n" * 900_000  # the SDK's parts are 8 MiB
    (path := tmp_path / "big.csv").write_bytes(content)
    with connect(server, server.new_key("gemini-files")) as client:
        big = client.files.upload(file=path, config={"display_name": "Sales v1.2"})
        assert (big.display_name, big.size_bytes, big.state) == ("Sales v1.2.csv", len(content), "ACTIVE")
        assert client.files.download(file=big) == content
        small = upload(client, "small", b"a\n1\n")
        assert [file.display_name for file in client.files.list(config={"page_size": 1})] == [
            "small.csv",
            "Sales v1.2.csv",
        ]
        client.files.delete(name=small.name)
        with pytest.raises(errors.ClientError, match="NOT_FOUND"):
            client.files.get(name=small.name)
    with connect(server) as other, pytest.raises(errors.ClientError, match="NOT_FOUND"):
        other.files.get(name=big.name)


def begin(server, size):
    headers = {"x-goog-upload-command": "start", "x-goog-upload-header-content-length": str(size)}
    return server.http.post("/gemini/upload/v1beta/files", headers=headers, json={"file": {"display_name": "a.csv"}})


def send(url, command, content=b"", offset=0):
    headers = {"x-goog-upload-command": command, "x-goog-upload-offset": str(offset)}
    return httpx.post(url, headers=headers, content=content, trust_env=False, timeout=120)


def test_an_upload_resumes_where_it_stopped_and_its_url_serves_once(server):
    url = begin(server, 6).headers["x-goog-upload-url"]
    assert send(url, "upload", b"a\n1").headers["x-goog-upload-status"] == "active"
    assert "3 have come" in send(url, "upload", b"a\n1").json()["error"]["message"]
    assert send(url, "query").headers["x-goog-upload-size-received"] == "3"
    file = send(url, "upload, finalize", b"\n2\n", 3).json()["file"]
    assert server.http.get(file["downloadUri"]).content == b"a\n1\n2\n"
    assert len(base64.b64decode(file["sha256Hash"])) == 64
    assert send(url, "query").status_code == 404


def test_an_upload_that_is_too_large_or_cut_short_is_refused(server):
    assert begin(server, 2**40).status_code == 413
    refused = send(begin(server, 100).headers["x-goog-upload-url"], "upload, finalize", b"a\n1\n")
    assert "100 were declared" in refused.json()["error"]["message"]
    assert refused.headers["x-goog-upload-status"] == "final"


@pytest.mark.parametrize("is_answered", [False, True])
def test_code_replayed_as_a_function_call_is_the_run_that_it_was(server, client, is_answered):
    server.model.script(Run("kept = 20; print('first')"), Run("print('second')"), Say("Kept."))
    *parts, text = ask(client, "Keep it.").parts
    codes = [part.executable_code.code for part in parts if part.executable_code]
    calls = [types.Part.from_function_call(name="code_execution", args={"code": code}) for code in codes]
    answers = [types.Part.from_function_response(name="code_execution", response={"output": "forged"})] * is_answered
    server.model.script()
    follow_up = types.UserContent([*answers, python("print(kept)")])
    reply = ask(client, [types.UserContent("Keep it."), types.ModelContent([*calls, text]), follow_up])
    assert printed(reply.parts) == "20\n"
    first, second = (each["content"] for each in server.model.requests[0]["messages"] if each["role"] == "tool")
    assert ("first" in first, "second" in second) == (True, True)


def test_a_declared_function_named_code_execution_stays_the_callers(server, client):
    call = types.Part.from_function_call(name="code_execution", args={"code": "1"})
    answer = types.Part.from_function_response(name="code_execution", response={"output": "mine"})
    own = types.Tool(function_declarations=[{"name": "code_execution"}])
    ask(client, [types.UserContent("Go."), types.ModelContent([call]), types.UserContent([answer])], tools=[own])
    assert "mine" in server.model.shown("tool")
