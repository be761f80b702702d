"""A custom runtime can be chosen in each dialect that runs code. Building one needs a package index."""

import pytest
from azure.ai.projects import AIProjectClient
from e2b_code_interpreter import Sandbox

from tests.api.dialects.foundry.test_foundry import Key, define, over_http, through
from tests.api.dialects.mcp.test_mcp import ToolFailed
from tests.api.dialects.mcp.test_mcp import over_http as mcp_over_http
from tests.support.responses import run
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
PROBE = "import os; print(os.environ['COLOUR'])"


def test_runtime_is_chosen_by_template_argument_agent_and_toolbox(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / "grey.toml").write_text('standard = false\nenv = {COLOUR = "grey"}')
    with Server(tmp_path / "home") as server:
        done = server.cli("runtimes", "build", "grey", "--description", tmp_path / "grey.toml")
        assert done.returncode == 0, done.stderr

        url = f"{server.url}/e2b"
        with Sandbox.create("grey", api_key=server.key, api_url=url, sandbox_url=url) as box:
            assert "".join(box.run_code(PROBE).logs.stdout) == "grey\n"

        with mcp_over_http(server) as tools:
            assert tools.call("run_python", code=PROBE, runtime="grey").structured_content["stdout"] == "grey\n"
            with pytest.raises(ToolFailed, match="has the runtime grey"):
                tools.call("run_python", code=PROBE, runtime="standard")

        endpoint = f"{server.url}/foundry/api/projects/default"
        tool = {"type": "code_interpreter", "container": {"type": "auto", "runtime": "grey"}}
        with AIProjectClient(endpoint, Key(server.key), **over_http(server.key)) as project:
            define(project, tools=[tool])
            assert through(project.get_openai_client(), run(PROBE)).output_text == "The result is grey"
            project.toolboxes.create_version("box", tools=[tool])
        call = {"name": "code_interpreter", "arguments": {"code": PROBE}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        result = server.http.post(f"{endpoint}/toolboxes/box/mcp", json=request).json()["result"]
        assert result["structuredContent"]["stdout"] == "grey\n"
        assert server.cli("runtimes", "remove", "grey").returncode == 0
