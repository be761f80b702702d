"""The shared scenario through OpenAI's SDK, its Agents SDK, and a Foundry agent."""

import asyncio
import base64

import agents
import openai
from azure.ai.projects import AIProjectClient

from tests.api import scenario
from tests.api.dialects.foundry.test_foundry import Key, define, over_http
from tests.api.dialects.openai.test_agents_sdk import configured
from tests.support.responses import AUTO, OUTPUTS, annotations, calls, download, run


class Responses:
    """Continues by `previous_response_id`. `fields` say who answers."""

    shows_images, refusal = True, openai.BadRequestError

    def __init__(self, client, **fields):
        self._client, self._fields, self._attached, self.last = client, fields, [], None

    def upload(self, name, content):
        uploaded = self._client.files.create(file=(name, content), purpose="user_data")
        self._attached.append({"type": "input_file", "file_id": uploaded.id})

    def message(self, code):
        attached, self._attached = self._attached, []
        return {"role": "user", "content": [{"type": "input_text", "text": run(code)}, *attached]}

    def _create(self, code, **fields):
        fields |= self._fields | ({"previous_response_id": self.last.id} if self.last else {})
        return self._client.responses.create(input=[self.message(code)], include=OUTPUTS, **fields)

    def run(self, code):
        self.last = self._create(code)
        return self.outputs()

    def outputs(self):
        outputs = calls(self.last)[0].outputs
        images = tuple(base64.b64decode(each.url.partition(",")[2]) for each in outputs if each.type == "image")
        return scenario.Ran("".join(each.logs for each in outputs if each.type == "logs"), images)

    def stream(self, code):
        events = list(self._create(code, stream=True))
        self.last = events[-1].response
        return [event.delta for event in events if event.type == "response.output_text.delta"]

    def download(self, name):
        return download(self._client, next(cited for cited in annotations(self.last) if cited.filename == name))


class Agents(Responses):
    """Continues by replaying its history."""

    def __init__(self, client, config, wait):
        super().__init__(client)
        tools, settings = (
            [agents.CodeInterpreterTool(tool_config=AUTO[0])],
            agents.ModelSettings(response_include=OUTPUTS),
        )
        self._agent = agents.Agent(name="analyst", tools=tools, model_settings=settings)
        self._config, self._wait, self._history = config, wait, []

    def run(self, code):
        self._keep(self._wait(agents.Runner.run(self._agent, self._with(code), run_config=self._config)))
        return self.outputs()

    def stream(self, code):
        async def deltas():
            result = agents.Runner.run_streamed(self._agent, self._with(code), run_config=self._config)
            raw = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
            self._keep(result)
            return [event.delta for event in raw if event.type == "response.output_text.delta"]

        return self._wait(deltas())

    def _with(self, code):
        return [*self._history, self.message(code)]

    def _keep(self, result):
        self._history, self.last = result.to_input_list(), result.raw_responses[-1]


def test_openai(server, sdk):
    scenario.play(Responses(sdk, model="gpt-x", tools=AUTO), server.http)


def test_openai_agents(server, sdk):
    client, config = configured(server)
    with asyncio.Runner() as loop:
        scenario.play(Agents(sdk, config, loop.run), server.http)
        loop.run(client.close())


def test_foundry(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    endpoint = f"{server.url}/foundry/api/projects/scenario"
    with AIProjectClient(endpoint, Key(server.key), **over_http(server.key)) as project:
        reference = {"agent_reference": {"type": "agent_reference", "name": define(project).name}}
        scenario.play(Responses(project.get_openai_client(), extra_body=reference), server.http)
