"""Turning text into vectors, with an ONNX model from Hugging Face or from a folder."""

import json
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from syncmill.memory.libraries import loading
from syncmill.state.project import open_home
from syncmill.system.files import private_directory
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model_int8.onnx", "onnx/model.onnx", "model.onnx")
"""In order of preference: int8 is a quarter of the size and twice as fast."""
_POOLING = "1_Pooling/config.json"
_COMPANIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _POOLING)
_CHARACTERS_READ = 20_000
_one_load = threading.Lock()


def embed(model: str, texts: Sequence[str]) -> list[list[float]]:
    """Turn each text into a vector of length 1. The model is loaded, and if need be downloaded, on first use."""
    if not texts:
        return []
    with _one_load:
        encoder = _load(model)
    distinct = list(dict.fromkeys(texts))
    # An int8 model scales by the whole batch, so a text's vector would depend on its neighbours.
    found = encoder.embed([text[:_CHARACTERS_READ] for text in distinct], batch_size=1)
    vectors = {text: vector.tolist() for text, vector in zip(distinct, found, strict=True)}
    return [vectors[text] for text in texts]


@cache
def _load(model: str) -> Any:
    models = private_directory(open_home() / "models")
    try:
        with loading(HF_XET_CACHE=str(models / ".xet")):
            is_folder = model.startswith(("/", "~"))
            return _open(Path(model).expanduser() if is_folder else _download(model, models))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise Problem(
            f"the embedding model {model!r} cannot be loaded: {cause}",
            "`[memory] embedding_model` is a Hugging Face name, downloaded on first use, or the absolute path of a "
            f'folder. It needs ONNX weights, as "{DEFAULT_MODEL}" has.',
        ) from error


def _weights(folder: Path) -> str | None:
    """Name the best weights file that the folder has, if any."""
    return next((name for name in _WEIGHTS if (folder / name).is_file()), None)


def _download(model: str, models: Path) -> Path:
    """Fetch a model from Hugging Face into a folder under `models`, unless it is there already."""
    folder = models / f"hub--{model.replace('/', '--')}"
    if _weights(folder):
        return folder
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.utils.logging import set_verbosity

    # Its import adds a handler of its own.
    set_verbosity(100)
    with Lock.wait(models / ".lock"):
        offered = list_repo_files(model)
        weights = next((name for name in _WEIGHTS if name in offered), None)
        if weights:
            # The weights come last, so that they mark a whole download.
            for name in (*_COMPANIONS, f"{weights}_data", weights):
                if name in offered:
                    hf_hub_download(model, name, local_dir=folder, cache_dir=models / ".hub")
    return folder


def _open(folder: Path) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from loguru import logger

    logger.disable("fastembed")
    weights = _weights(folder)
    if not weights:
        raise FileNotFoundError("it has no ONNX weights")
    # fastembed refuses a name that it knows already.
    name = f"syncmill/{len(TextEmbedding.list_supported_models())}"
    pooling = PoolingType.CLS if _pools_by_first_token(folder) else PoolingType.MEAN
    TextEmbedding.add_custom_model(name, pooling, True, ModelSource(hf=name), dim=0, model_file=weights)
    # More threads spin while they wait, on cores that the agents need.
    return TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder), threads=1, cuda=False)


def _pools_by_first_token(folder: Path) -> bool:
    path = folder / _POOLING
    return path.exists() and bool(json.loads(path.read_bytes()).get("pooling_mode_cls_token"))
