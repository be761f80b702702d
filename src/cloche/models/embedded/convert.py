"""Turns a SmolLM model's safetensors into a quantised GGUF file, one tensor at a time, with no PyTorch."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Read = Callable[[int], bytes]
"""Gives that many of a file's next bytes."""

_Type = gguf.GGMLQuantizationType
_MAX_HEADER_BYTES = 2**20  # SmolLM3's are under 40 KB


def _chat_template(before_system: str = "", before_reply: str = "") -> str:
    """ChatML. SmolLM3's own template holds today's date, so the state after the primer would last only a day."""
    openings = json.dumps({"system": before_system, "user": "", "assistant": before_reply})
    return (
        "{% set openings = " + openings + " %}{% for message in messages %}"
        "{{ '<|im_start|>' + message.role + '\\n' + openings[message.role] + message.content + '<|im_end|>\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' + openings.assistant }}{% endif %}"
    )


@dataclass(frozen=True)
class _Family:
    """`splitter` is llama.cpp's name for the way that text is split before it becomes tokens."""

    architecture: gguf.MODEL_ARCH
    splitter: str
    chat_template: str


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, "smollm", _chat_template()),
    # Thinking is off: on a CPU it would take minutes for each cell.
    "smollm3": _Family(
        gguf.MODEL_ARCH.SMOLLM3,
        "llama-bpe",
        _chat_template(
            "## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n", "<think>\n\n</think>\n"
        ),
    ),
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    read: Read
    stored_as: _Type


def convert(config: dict[str, Any], tokenizer: dict[str, Any], shards: Sequence[Read], target: Path) -> None:
    """Each of the safetensors is read once, from start to end, so it can be converted as it arrives.

    Raises `ValueError` when one is not what it should be.
    """
    family = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    _add_shape(writer, config)
    _add_vocabulary(writer, tokenizer, config, family)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    try:
        tensors = [tensor for read in shards for tensor in _list_tensors(read, names)]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("this is no safetensors header") from error
    for tensor in tensors:
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, tensor.stored_as)
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.uint8), int(np.prod(shape)), tensor.stored_as)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            parts = _quantised(tensor, config["hidden_size"] // config["num_attention_heads"])
            writer.write_tensor_data(np.concatenate(list(parts)))
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any], family: _Family
) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    kinds = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED for token in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitter)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(family.chat_template)


def _list_tensors(read: Read, names: gguf.TensorNameMap) -> Iterator[_Tensor]:
    """In the order of their bytes, which follow the header with no gaps."""
    if (header_bytes := int.from_bytes(read(8), "little")) > _MAX_HEADER_BYTES:
        raise ValueError("this is no safetensors header")
    header = json.loads(read(header_bytes))
    header.pop("__metadata__", None)
    for source_name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None or entry["dtype"] != "BF16":
            raise ValueError(f"{source_name} is not a bfloat16 tensor of a SmolLM model")
        shape = tuple(entry["shape"])
        yield _Tensor(name, shape, read, _stored_as(name, shape))


def _stored_as(name: str, shape: tuple[int, ...]) -> _Type:
    """Rounding does the most harm in the embedding, which is also the output layer, and in keys and values that
    several heads share."""
    if len(shape) == 1:
        return _Type.F32
    is_shared = name.endswith(("attn_k.weight", "attn_v.weight")) and shape[0] < shape[1]
    return _Type.Q8_0 if is_shared or name == "token_embd.weight" else _Type.Q4_0


def _quantised(tensor: _Tensor, head_size: int) -> Iterator[NDArray[Any]]:
    """One head's rows at a time, which stay in the processor's cache through all the passes over them."""
    rows, width = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    for first in range(0, rows, head_size):
        count = min(head_size, rows - first)
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor.read(2 * count * width), "<u2").astype(np.uint32)
        bits <<= 16
        values = bits.view(np.float32).reshape(count, width)
        if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
            values = _interleave(values, head_size)
        yield gguf.quantize(values, tensor.stored_as)


def _interleave(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbours."""
    return values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
