"""Runs a BERT or XLM-RoBERTa model from the weights that its publisher gives, where there is no ONNX file.

The weights stay on disk until they are used. Most of a multilingual model is its table of words, of which
one team's traffic reads a small part.
"""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It teaches numpy bfloat16.
import numpy
from safetensors import safe_open
from scipy.special import erf, softmax
from threadpoolctl import ThreadpoolController

from ..model.errors import BadInput

Array = Any

_WORDS = "embeddings.word_embeddings.weight"


class Encoder:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        if config.get("model_type") not in ("bert", "xlm-roberta") or config.get("hidden_act") != "gelu":
            raise BadInput(f"{folder} needs an onnx/model.onnx: it is no BERT or XLM-RoBERTa model")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon, self._file = config["layer_norm_eps"], folder / "model.safetensors"
        self._first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        with safe_open(self._file, "numpy") as file:
            names = set(file.keys()) - {_WORDS}
            self._weights = {name: file.get_tensor(name).astype("f4", copy=False) for name in names}
        self._threads = ThreadpoolController()

    def states(self, ids: Array, mask: Array) -> Array:
        """The last layer's vector for each token of each text."""
        used, places = numpy.unique(ids, return_inverse=True)
        with safe_open(self._file, "numpy") as file:
            table = file.get_slice(_WORDS)
            words = numpy.concatenate([table[word : word + 1] for word in used.tolist()]).astype("f4")
        states = (
            words[places.reshape(ids.shape)]
            + self._weights["embeddings.position_embeddings.weight"][self._first_position :][: ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normed("embeddings", states.reshape(ids.size, -1))
        with self._threads.limit(limits=1):  # The other cores belong to ingestion.
            for layer in range(self._layers):
                states = self._layer(f"encoder.layer.{layer}", states, mask)
        return states.reshape(*ids.shape, -1)

    def _layer(self, name: str, states: Array, mask: Array) -> Array:
        query, key, value = (
            self._dense(f"{name}.attention.self.{part}", states)
            .reshape(*mask.shape, self._heads, -1)
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        attention = softmax(numpy.where(mask[:, None, None], scores, -numpy.inf), axis=-1)
        attended = (attention @ value).swapaxes(1, 2).reshape(states.shape)
        states = states + self._dense(f"{name}.attention.output.dense", attended)
        states = self._normed(f"{name}.attention.output", states)
        inner = self._dense(f"{name}.intermediate.dense", states)
        inner *= (1 + erf(inner / 2**0.5)) / 2
        return self._normed(f"{name}.output", states + self._dense(f"{name}.output.dense", inner))

    def _dense(self, name: str, states: Array) -> Array:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normed(self, name: str, states: Array) -> Array:
        states = states - states.mean(axis=-1, keepdims=True)
        states /= numpy.sqrt(states.var(axis=-1, keepdims=True) + self._epsilon)
        return states * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
