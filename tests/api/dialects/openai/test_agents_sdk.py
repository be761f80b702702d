"""The OpenAI Agents SDK, which replays history itself."""

import asyncio

import agents
import openai
import pydantic

from tests.support.responses import AUTO, EVENT, run
from tests.support.scripted import Call, Run, Say


class Total(pydantic.BaseModel):
    total: float


@agents.function_tool
def rate(currency: str) -> str:
    """The price of a currency."""
    return "1.25"


def configured(server):
    agents.set_tracing_disabled(True)
    http = openai.DefaultAsyncHttpxClient(trust_env=False)
    client = openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=server.key, max_retries=0, http_client=http)
    return client, agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client), tracing_disabled=True)


def test_agent_with_default_settings_keeps_its_variables_through_a_stream(server):
    async def converse():
        client, config = configured(server)
        agent = agents.Agent(name="analyst", tools=[agents.CodeInterpreterTool(tool_config=AUTO[0])])
        async with client:
            first = await agents.Runner.run(agent, run("kept = sum(range(9)); print(kept)"), run_config=config)
            history = [*first.to_input_list(), {"role": "user", "content": run("print(kept + 1)")}]
            second = agents.Runner.run_streamed(agent, history, run_config=config)
            async for event in second.stream_events():
                if event.type == "raw_response_event":
                    EVENT.validate_python(event.data.to_dict(), strict=True)
        return second.final_output

    assert asyncio.run(converse()) == "The result is 37"


def test_agent_mixes_the_shell_a_function_code_and_a_typed_answer(server):
    server.model.script(
        Call("shell", {"command": "seq 8 > n.txt"}),
        Call("rate", {"currency": "EUR"}),
        Run("print(sum(map(int, open('n.txt'))) * 1.25)"),
        Say('{"total": 45.0}'),
    )

    async def converse():
        client, config = configured(server)
        tools = [
            agents.CodeInterpreterTool(tool_config=AUTO[0]),
            agents.ShellTool(environment={"type": "container_auto"}),
            rate,
        ]
        async with client:
            agent = agents.Agent(name="analyst", tools=tools, output_type=Total)
            return (await agents.Runner.run(agent, "Convert the total.", run_config=config)).final_output

    assert asyncio.run(converse()) == Total(total=45)
