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
from cloche.models.embedded.sources import DEFAULT, SMOLLM2

FETCH = """
import dataclasses, json, pathlib, sys
from cloche.core.errors import ClocheError
from cloche.models.embedded import hub
from cloche.models.embedded.sources import DEFAULT
from cloche.models.embedded.weights import weights_of
hub.PIECE_BYTES = 75  # so that pieces end inside headers and numbers
source = dataclasses.replace(DEFAULT, files=json.loads(sys.argv[2]), needs_bytes=1)
try:
    print(weights_of(source, pathlib.Path(sys.argv[1])))
except ClocheError as error:
    sys.exit(error.message)
"""


def shard(name, rows):
    """One matrix, whose every row holds its own number."""
    data = (np.repeat(np.arange(rows, dtype=np.float32), 32).view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": [rows, 32], "data_offsets": [0, len(data)]}
    header = json.dumps({f"model.layers.0.self_attn.{name}.weight": entry}).encode()
    return len(header).to_bytes(8, "little") + header + data


def checkpoint():
    sizes = ("num_hidden_layers", "max_position_embeddings", "intermediate_size", "bos_token_id", "eos_token_id")
    config = dict.fromkeys(sizes, 1) | {"hidden_size": 32, "num_attention_heads": 8, "num_key_value_heads": 8}
    added = [{"id": 2, "content": "<end>", "special": True}]
    documents = {
        "config.json": config | {"model_type": "smollm3", "rope_theta": 1.0, "rms_norm_eps": 0.1},
        "tokenizer.json": {"model": {"vocab": {"b": 1, "a": 0}, "merges": [["a", "b"]]}, "added_tokens": added},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"1.safetensors": shard("q_proj", 8), "2.safetensors": shard("v_proj", 4)}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        folder, _, name = self.path.rpartition("/")
        self.server.asked.add(folder)
        if (content := self.server.files.get(name)) is None:
            return self.send_error(403)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.send_response(206 if self.server.has_ranges else 200)
        if self.server.has_ranges:
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            content = content[first : last + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if (name, first) == self.server.cut:
            self.server.cut = None
            return self.wfile.write(content[:10])
        self.server.downloads += last == 0
        self.server.started.set()
        self.server.may_finish.wait(60)
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.downloads, server.asked = checkpoint(), 0, set()
        server.started, server.may_finish = threading.Event(), threading.Event()
        server.has_ranges, server.cut = True, None
        server.socket.listen(64)
        server.handle_error = lambda *_: None
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "120"}
        pinned = {name: hashlib.sha256(content).hexdigest() for name, content in server.files.items()}
        argv = [sys.executable, "-c", FETCH, tmp_path / "models", json.dumps(pinned)]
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
    assert hub.downloads == 1 + len(hub.files)
    assert hub.asked == {f"/{DEFAULT.repository}/resolve/{DEFAULT.revision}"}
    assert {path.name for path in target.parent.iterdir()} == {target.name, "download.lock"}
    assert_is_the_checkpoint(target)


@pytest.mark.parametrize("trouble", [{"has_ranges": False}, {"cut": ("1.safetensors", 150)}], ids=["no ranges", "cut"])
def test_a_mirror_without_ranges_and_a_broken_connection_give_the_same_model(hub, trouble):
    vars(hub).update(trouble)
    hub.may_finish.set()
    assert_is_the_checkpoint(hub.fetch().communicate()[0].strip())
    assert hub.cut is None


def assert_is_the_checkpoint(target):
    converted = gguf.GGUFReader(target)
    firsts = {
        each.name: gguf.dequantize(each.data, each.tensor_type)[:, 0].round().tolist() for each in converted.tensors
    }
    assert firsts == {"blk.0.attn_q.weight": [0, 2, 1, 3, 4, 6, 5, 7], "blk.0.attn_v.weight": [0, 1, 2, 3]}
    assert converted.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "<end>"]
    assert converted.fields["tokenizer.ggml.merges"].contents() == ["a b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (shard("v_proj", 8), "2.safetensors of HuggingFaceTB/SmolLM3-3B does not have its pinned SHA-256"),
        (shard("v_proj", 4)[:-64], "are not the pinned ones"),
        (b"<html>Sign in to this network</html>", "are not the pinned ones"),
    ],
    ids=["other", "short", "page"],
)
def test_a_file_that_is_not_the_pinned_one_is_refused_and_nothing_is_kept(hub, tmp_path, content, cause):
    hub.files["2.safetensors"] = content
    hub.may_finish.set()
    assert cause in hub.fetch().communicate()[1].splitlines()[-1]
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["download.lock"]


def test_where_the_model_is_not_served_the_error_gives_the_ways_out(hub):
    hub.files = {}
    last_line = hub.fetch().communicate()[1].splitlines()[-1]
    assert last_line.startswith(f"The hub answered 403 for {DEFAULT.repository}. Instead, set CLOCHE_MODEL")


def test_another_cached_model_runs_only_when_it_is_named(tmp_path, monkeypatch):
    (cached := tmp_path / f"{SMOLLM2.name}.gguf").touch()
    monkeypatch.setattr(weights, "_fetch", lambda source, target: target.write_text(source.repository))
    assert weights.find_weights(tmp_path, SMOLLM2.name.lower()) == cached
    assert weights.find_weights(tmp_path, None).read_text() == DEFAULT.repository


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
    own.write_bytes(b"GGUF")
    assert weights.find_weights(tmp_path, str(own)) == own
