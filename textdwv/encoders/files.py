"""Find an encoder's files, on the model hub or in a folder, and read how it wants to be run.

The layout is that of Sentence Transformers, which ONNX exports of its models keep.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import file_digest
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from textdwv.errors import InputError, needs_extra

EXAMPLE = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
# By preference. The 8-bit files are over twice as fast, and classify as well.
GRAPHS = (
    "onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "model_quantized.onnx",
    "onnx/model.onnx", "model.onnx",
)  # fmt: skip
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # For Sentence Transformers, without ONNX.
MAX_TOKENS = 512  # Attention costs the square of the length, and openings say the most.

POOLINGS = {
    "cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens", "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}  # fmt: skip
_CONFIGS = ["*.json", "README.md"]
# Some models name their prompt only in the examples of their card, as the E5 family does.
_CARD_PROMPT = re.compile(r"""["'`]((?:classification|query): )""")
_BASE_MODEL = re.compile(r"^base_model:[\s-]*([\w.-]+/[\w.-]+)\s*$", re.MULTILINE)


class Pretrained(NamedTuple):
    """A model's files, with all that decides its vectors."""

    name: str  # On the hub, or a folder's absolute path.
    revision: str  # The hub's commit, or a digest of the folder's files.
    graph: str  # One of `GRAPHS` or `WEIGHTS`.
    poolings: tuple[str, ...]
    prompt: str
    pools_prompt: bool
    lower_case: bool
    max_tokens: int
    later_layers: bool  # Layers follow the pooling, so the graph must do the pooling itself.


def find_pretrained(name: str) -> tuple[Pretrained, bool]:
    """Look up a folder or a hub model's newest revision, and say if it has settings of its own."""
    path = os.path.expanduser(name)
    if is_local := os.path.isdir(path):
        folder = Path(path).absolute()
        name, graph = str(folder), _graph(name, lambda file: (folder / file).is_file())
    elif os.path.isabs(path) or os.path.exists(path) or path.startswith("."):
        raise InputError(f"The encoder {name} is not a folder. Name one, or a model of the hub.")
    else:
        folder = _snapshot(name, None, _CONFIGS)
        graph = _graph(name, partial(_fetched, name, folder.name))
    if graph in GRAPHS and not (folder / TOKENIZER).is_file():
        raise InputError(f"The encoder {name} has no {TOKENIZER}. Export its tokenizer with it.")
    revision = _digest(folder, graph) if is_local else folder.name
    has_own = graph in WEIGHTS or (folder / "modules.json").exists()
    configs = folder if has_own else _original(folder, offline=is_local)
    try:
        found = Pretrained(name, revision, graph, *_usage(folder, configs))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The configuration of the encoder {name} is damaged ({error!r}). Fetch it again."
        ) from error
    return found, any((configs / file).exists() for file in ("modules.json", "1_Pooling"))


def folder_of(pretrained: Pretrained) -> Path:
    """Return where the files of this very revision are. Only a missing one is downloaded."""
    name, graph = pretrained.name, pretrained.graph
    wanted = [graph, TOKENIZER if graph in GRAPHS else "config.json"]
    if not os.path.isabs(name):
        with suppress(InputError):
            folder = _snapshot(name, pretrained.revision, wanted, offline=True)
            if all((folder / file).is_file() for file in wanted):
                return folder
        return _snapshot(name, pretrained.revision, _patterns(graph))
    if not all(Path(name, file).is_file() for file in wanted):
        problem = "is missing"
    elif _digest(Path(name), pretrained.graph) != pretrained.revision:
        problem = "has changed"
    else:
        return Path(name)
    raise InputError(
        f"The model's encoder {name} {problem}. Put it back, or run 'textdwv train --encoder NAME'."
    )


@contextmanager
def _hub(name: str, revision: str | None) -> Iterator[Any]:
    with needs_extra("encoder", "An encoder"):
        import huggingface_hub
    try:
        yield huggingface_hub
    except Exception as error:  # The hub, its HTTP client and the disk each have their own.
        raise InputError(
            f"Cannot fetch the encoder {name}{f' at revision {revision}' if revision else ''} "
            f"({type(error).__name__}). Check the name and the network, or name a folder."
        ) from error


def _snapshot(name: str, revision: str | None, patterns: list[str], offline: bool = False) -> Path:
    with _hub(name, revision) as hub:
        from tqdm import tqdm

        class Quiet(tqdm):
            def __init__(self, *arguments: Any, **choices: Any) -> None:
                super().__init__(*arguments, **choices | {"disable": True})

        options = {"allow_patterns": patterns, "local_files_only": offline, "tqdm_class": Quiet}
        return Path(hub.snapshot_download(name, revision=revision, **options))


def _fetched(name: str, revision: str, graph: str) -> bool:
    if graph in WEIGHTS:
        check_sentence_transformers(name)  # Before a download that would be of no use.
    with _hub(name, revision) as hub:
        try:
            hub.hf_hub_download(name, graph, revision=revision)
        except hub.errors.EntryNotFoundError:
            return False
    _snapshot(name, revision, _patterns(graph))
    return True


def _patterns(graph: str) -> list[str]:
    """A large graph keeps its weights in further files, and later layers have their own."""
    if graph in GRAPHS:
        return [f"{graph}*", TOKENIZER]
    return [graph, f"[0-9]_*/{graph}", "*.json", "*.txt", "*.model"]


def _graph(name: str, is_present: Callable[[str], bool]) -> str:
    if graph := next(filter(is_present, GRAPHS + WEIGHTS), None):
        return graph
    raise InputError(
        f"The encoder {name} has no model.onnx or {WEIGHTS[0]}. Name another, such as {EXAMPLE}."
    )


def check_sentence_transformers(name: str) -> None:
    if not find_spec("sentence_transformers"):
        raise InputError(
            f"The encoder {name} has no ONNX file. Run 'pip install sentence-transformers', or "
            f"name an ONNX export, as {EXAMPLE} is."
        )


def _digest(folder: Path, graph: str) -> str:
    digests = []
    for path in filter(Path.is_file, (folder / graph, folder / TOKENIZER)):
        with open(path, "rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest()[:20])
    return "".join(digests)


def _original(folder: Path, offline: bool) -> Path:
    """An ONNX export often lacks the settings. Its card then names the model that has them."""
    with suppress(InputError):
        if base := _BASE_MODEL.search(_card(folder)):
            return _snapshot(base[1], None, ["modules.json", "*config*.json", "README.md"], offline)
    return folder


def _card(folder: Path) -> str:
    path = folder / "README.md"
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _usage(folder: Path, configs: Path) -> tuple[tuple[str, ...], str, bool, bool, int, bool]:
    """Return the fields of `Pretrained` from ``poolings`` on. The default pooling is the mean."""
    modules = {m["type"].rpartition(".")[2]: m["path"] for m in _json(configs / "modules.json")}
    pooling = _json(configs / modules.get("Pooling", "1_Pooling") / "config.json")
    modes = pooling.get("pooling_mode") or [
        mode for key, mode in POOLINGS.items() if pooling.get(f"pooling_mode_{key}")
    ]
    modes = (modes,) if isinstance(modes, str) else tuple(modes or ["mean"])
    if not set(modes) <= set(POOLINGS.values()):
        raise ValueError(f"unknown pooling {modes}")
    general = _json(configs / "config_sentence_transformers.json")
    prompts = {text[:-2]: text for text in _CARD_PROMPT.findall(_card(folder) + _card(configs))}
    prompts |= {name.lower(): text for name, text in (general.get("prompts") or {}).items() if text}
    names = "classification", (general.get("default_prompt_name") or "").lower(), "query"
    transformer = _json(configs / "sentence_bert_config.json")
    length = (
        transformer.get("max_seq_length")
        or _json(folder / "tokenizer_config.json").get("model_max_length")
        or MAX_TOKENS
    )
    return (
        modes,
        next((prompts[name] for name in names if name in prompts), ""),
        pooling.get("include_prompt", True),
        transformer.get("do_lower_case", False),
        int(min(length, MAX_TOKENS)),
        bool(modules.keys() - {"Transformer", "Pooling", "Normalize"}),
    )


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
