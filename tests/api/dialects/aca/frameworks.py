"""Plays the scenario through LangChain, LlamaIndex and Semantic Kernel. Run it in their own environment."""

import asyncio
import base64
import io
import json
import sys
import tempfile
from pathlib import Path

import httpx
import requests
from langchain_azure_dynamic_sessions import SessionsBashTool, SessionsPythonREPLTool
from llama_index.tools.azure_code_interpreter import AzureCodeInterpreterToolSpec
from semantic_kernel.core_plugins import SessionsPythonTool
from semantic_kernel.exceptions import FunctionExecutionException

from tests.api import scenario

URL, KEY = sys.argv[1:]
POOL = f"{URL}/aca"


class Adapter:
    shows_images, refusal = False, requests.HTTPError

    def __init__(self, folder):
        self.folder = Path(folder)

    def stream(self, code):
        return None

    def local(self, name, content):
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)


class LangChain(Adapter):
    shows_images = True
    tool = SessionsPythonREPLTool(pool_management_endpoint=POOL, access_token_provider=lambda: KEY)

    def upload(self, name, content):
        uploaded = self.tool.upload_file(data=io.BytesIO(content), remote_file_path=name)
        assert (uploaded.full_path, uploaded.size_in_bytes) == (f"/mnt/data/{name}", len(content))

    def run(self, code):
        ran = self.tool.execute(code)
        images = (base64.b64decode(ran["result"]["base64_data"]),) if ran["result"] else ()
        return scenario.Ran(ran["stdout"] + ran["stderr"], images)

    def download(self, name):
        assert name in [file.filename for file in self.tool.list_files()]
        return self.tool.download_file(remote_file_path=name).read()


class LlamaIndex(Adapter):
    shows_images = True

    def __init__(self, folder):
        super().__init__(folder)
        self.tool = AzureCodeInterpreterToolSpec(pool_management_endpoint=POOL, local_save_path=folder)
        self.tool.access_token_provider = lambda: KEY

    def upload(self, name, content):
        assert self.tool.upload_file(local_file_path=self.local(name, content))[0].filename == name

    def run(self, code):
        ran = self.tool.code_interpreter(code)["properties"]
        return scenario.Ran(ran["stdout"] + ran["stderr"], tuple(map(Path.read_bytes, self.folder.glob("*.png"))))

    def download(self, name):
        return self.tool.download_file_to_local(f"/mnt/data/{name}").read()


class SemanticKernel(Adapter):
    refusal = FunctionExecutionException

    def __init__(self, folder):
        async def over_http(request):
            request.url = request.url.copy_with(scheme="http")

        super().__init__(folder)
        self.wait = asyncio.new_event_loop().run_until_complete
        self.tool = SessionsPythonTool(
            pool_management_endpoint=POOL.replace("http:", "https:"),
            auth_callback=lambda: KEY,
            http_client=httpx.AsyncClient(timeout=120, event_hooks={"request": [over_http]}),
            enable_dangerous_file_uploads=True,
            allowed_upload_directories=[folder],
        )
        self.run("1")  # from now on it labels its uploads as JSON

    def upload(self, name, content):
        assert self.wait(self.tool.upload_file(local_file_path=self.local(name, content))).filename == name

    def run(self, code):
        return scenario.Ran(self.wait(self.tool.execute_code(code)))

    def download(self, name):
        return self.wait(self.tool.download_file(remote_file_name=name)).read()


def bash_tool_uses_the_later_version():
    tool = SessionsBashTool(pool_management_endpoint=POOL, access_token_provider=lambda: KEY)
    assert tool.upload_file(data=io.BytesIO(scenario.SALES), remote_file_path="a b.csv").filename == "a b.csv"
    assert json.loads(tool.invoke("wc -l < 'a b.csv'; exit 4")) == {"stdout": "3\n", "stderr": "", "exitCode": 4}
    assert [(file.filename, file.size_in_bytes) for file in tool.list_files()] == [("a b.csv", len(scenario.SALES))]
    assert tool.download_file(remote_file_path="a b.csv").read() == scenario.SALES


with httpx.Client(base_url=URL, headers={"authorization": f"Bearer {KEY}"}, timeout=120) as http:
    for kind in (LangChain, LlamaIndex, SemanticKernel):
        with tempfile.TemporaryDirectory() as temporary:
            scenario.play(kind(temporary), http)
        print(kind.__name__)
bash_tool_uses_the_later_version()
