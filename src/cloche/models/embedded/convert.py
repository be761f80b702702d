"""Turns SmolLM2's safetensors into a quantised GGUF file, one tensor at a time, with no PyTorch."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_Type = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    offset: int
    stored_as: _Type


def convert(source: Path, target: Path, track: Callable[[Sequence[Any]], Iterable[Any]] = iter) -> None:
    """`source` holds the files in SOURCES. `track` wraps the list of tensors, to show progress."""
    config = _read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_vocabulary(writer, source, config)
    weights = source / "model.safetensors"
    tensors = _list_tensors(weights, config["num_hidden_layers"])
    for tensor in tensors:
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, tensor.stored_as)
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.uint8), int(np.prod(shape)), tensor.stored_as)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in track(tensors):
            values = _read_values(weights, tensor)
            if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
                values = _interleave(values, config["hidden_size"] // config["num_attention_heads"])
            writer.write_tensor_data(gguf.quantize(values, tensor.stored_as))
    finally:
        writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(source / "tokenizer_config.json")["chat_template"])


def _list_tensors(weights: Path, layers: int) -> list[_Tensor]:
    with weights.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = []
    for source_name, entry in header.items():
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None or entry["dtype"] != "BF16":
            raise ValueError(f"{source_name} is not a bfloat16 tensor of a Llama model")
        shape = tuple(entry["shape"])
        # The embedding doubles as the output layer, where rounding does the most harm.
        stored_as = _Type.F32 if len(shape) == 1 else _Type.Q8_0 if name == "token_embd.weight" else _Type.Q4_0
        tensors.append(_Tensor(name, shape, start + entry["data_offsets"][0], stored_as))
    return tensors


def _read_values(weights: Path, tensor: _Tensor) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    bits = np.fromfile(weights, "<u2", int(np.prod(tensor.shape)), offset=tensor.offset).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32).reshape(tensor.shape)


def _interleave(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbours."""
    return values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
