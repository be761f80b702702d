"""The models that cloche fetches by name. Each has been run and measured, and is pinned to those very bytes."""

from collections.abc import Mapping
from dataclasses import dataclass

from cloche.core.sizes import GIB

WAYS_OUT = "set CLOCHE_MODEL to a GGUF file, or set CLOCHE_MODEL_URL to a model's server"


@dataclass(frozen=True, kw_only=True)
class Source:
    """`files` has each file's SHA-256. `needs_bytes` is the room for what they are converted to."""

    name: str
    repository: str
    revision: str
    files: Mapping[str, str]
    needs_bytes: int


SMOLLM3 = Source(
    name="SmolLM3-3B",
    repository="HuggingFaceTB/SmolLM3-3B",
    revision="fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    files={
        "config.json": "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1",
        "tokenizer.json": "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
        "model-00001-of-00002.safetensors": "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
        "model-00002-of-00002.safetensors": "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
    },
    needs_bytes=GIB * 2,
)
SMOLLM2 = Source(
    name="SmolLM2-1.7B-Instruct",
    repository="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    revision="31b70e2e869a7173562077fd711b654946d38674",
    files={
        "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
        "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
    },
    needs_bytes=GIB,
)
DEFAULT = SMOLLM3
SOURCES = (SMOLLM3, SMOLLM2)
