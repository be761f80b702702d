"""Azure OpenAI's paths, as OpenAI's SDK makes them."""

import openai
import pytest

from tests.support.responses import LOAD, SALES, annotations, ask, download, run, with_files


@pytest.mark.parametrize("is_v1", [True, False])
def test_two_turns_at_azures_paths(server, is_v1):
    options = {"api_key": server.key, "max_retries": 0, "http_client": openai.DefaultHttpxClient(trust_env=False)}
    if is_v1:
        client = openai.OpenAI(base_url=f"{server.url}/openai/v1/", default_query={"api-version": "preview"}, **options)
    else:
        client = openai.AzureOpenAI(azure_endpoint=server.url, api_version="2025-04-01-preview", **options)
    with client:
        sales = client.files.create(file=("sales.csv", SALES), purpose="assistants")
        first = ask(client, run(LOAD), tools=with_files(sales.id))
        second = ask(client, run("open('t.txt', 'w').write(str(total))"), previous_response_id=first.id)
        assert download(client, annotations(second)[0]) == b"42"


def test_azures_paths_need_a_key_and_lead_only_to_openais_routes(server):
    with server.client(None) as stranger:
        assert stranger.get("/openai/v1/files").status_code == 401
    for path in ("/openai/v1/keys", "/openai/v1/filesystem", "/openai/v1"):
        assert server.http.get(path).json()["error"]["code"] == "unknown_route"
