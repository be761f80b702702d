"""Downloads from a hub on loopback, in processes of their own: the hub's client reads its address once."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from cloche.core.errors import InvalidInput, StorageFull
from cloche.models.embedded import weights

DEFAULT, FALLBACK = weights.SOURCES
CONTENT = b"GGUF" + bytes(range(256)) * 400
FETCH = """
import sys, pathlib
from cloche.models.embedded.weights import find_weights
from cloche.core.errors import ClocheError
try:
    print(find_weights(pathlib.Path(sys.argv[1]), None))
except ClocheError as error:
    sys.exit(error.message)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(403 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", FALLBACK.revision)
        self.end_headers()
        return content or b""

    def do_GET(self):
        if content := self.do_HEAD():
            self.server.downloads += 1
            self.wfile.write(content[:10])
            self.server.started.set()
            self.server.may_finish.wait(60)
            self.wfile.write(content[10:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.downloads = {DEFAULT.gguf_file: CONTENT}, 0
        server.started, server.may_finish = threading.Event(), threading.Event()
        server.handle_error = lambda *_: None
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "120"}
        argv = [sys.executable, "-c", FETCH, tmp_path / "models"]
        server.fetch = lambda: subprocess.Popen(
            argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def test_a_killed_download_leaves_no_model_and_two_at_once_fetch_it_once(hub, tmp_path):
    with hub.fetch() as killed:
        assert hub.started.wait(120)
        killed.kill()
    assert not list((tmp_path / "models").glob("*.gguf"))

    hub.started.clear()
    first = hub.fetch()
    assert hub.started.wait(120)
    second = hub.fetch()
    assert "Waiting" in second.stderr.readline()
    hub.may_finish.set()
    target = tmp_path / "models" / f"{DEFAULT.name}.gguf"
    assert [process.communicate()[0].strip() for process in (first, second)] == [str(target)] * 2
    assert (target.read_bytes(), hub.downloads) == (CONTENT, 2)
    assert {path.name for path in target.parent.iterdir()} == {target.name, "download.lock"}


def tiny_llama(rows):
    """A checkpoint with one matrix, whose every row holds its own number."""
    data = (np.repeat(np.arange(rows, dtype=np.float32), 32).view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": [rows, 32], "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    sizes = ("num_hidden_layers", "max_position_embeddings", "intermediate_size", "bos_token_id", "eos_token_id")
    config = dict.fromkeys(sizes, 1) | {"hidden_size": 32, "num_attention_heads": 8, "num_key_value_heads": 8}
    documents = {
        "config.json": config | {"rope_theta": 1.0, "rms_norm_eps": 0.1},
        "tokenizer.json": {"model": {"vocab": {"b": 1, "a": 0}, "merges": ["a b"]}, "added_tokens": []},
        "tokenizer_config.json": {"chat_template": "chat"},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": len(header).to_bytes(8, "little") + header + data}


def test_where_the_default_is_not_served_it_says_so_and_converts_the_fallback(hub):
    hub.files = tiny_llama(rows=8)
    hub.may_finish.set()
    path, said = hub.fetch().communicate()
    assert f"does not serve {DEFAULT.repository} here, so {FALLBACK.name} is used" in said
    converted = gguf.GGUFReader(path.strip())
    (tensor,) = converted.tensors
    assert tensor.name == "blk.0.attn_q.weight"
    assert gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
    assert converted.fields["tokenizer.ggml.tokens"].contents() == ["a", "b"]


def test_where_neither_is_served_the_error_gives_the_ways_out(hub):
    hub.files = {}
    last_line = hub.fetch().communicate()[1].splitlines()[-1]
    assert last_line.startswith(f"The hub answered 403 for {FALLBACK.repository}. Instead, set CLOCHE_MODEL")


def test_a_cached_fallback_is_used_without_asking_the_hub(tmp_path):
    (cached := tmp_path / f"{FALLBACK.name}.gguf").touch()
    assert weights.find_weights(tmp_path, None) == cached


def test_a_full_disk_is_noticed_before_the_download(tmp_path, monkeypatch):
    monkeypatch.setattr(weights.shutil, "disk_usage", lambda _: SimpleNamespace(free=1024))
    with pytest.raises(StorageFull, match="which has 1 KiB free"):
        weights.find_weights(tmp_path, None)


def test_a_users_own_file_must_be_gguf(tmp_path):
    own = tmp_path / "own.gguf"
    with pytest.raises(InvalidInput, match="No such file"):
        weights.find_weights(tmp_path, str(own))
    own.write_bytes(b"<html>")
    with pytest.raises(InvalidInput, match="not a GGUF file"):
        weights.find_weights(tmp_path, str(own))
    own.write_bytes(CONTENT)
    assert weights.find_weights(tmp_path, str(own)) == own
