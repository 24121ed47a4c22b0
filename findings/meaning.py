"""Texts as vectors, by a small sentence model that runs in this process. It needs the `embeddings` extra."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from ..model.batches import batches
from ..model.errors import BadInput, Unreachable

try:
    import numpy
    import onnxruntime
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer
except ImportError:
    raise BadInput("findings.embedding_model needs `pip install 'spanjudge[embeddings]'`") from None

Vector = Any

_FILES = ("tokenizer.json", "onnx/model.onnx")
_MOST_TOKENS, _AT_ONCE = 96, 16


class Embedder:
    def __init__(self, name: str, base: Path) -> None:
        """`name` is a folder under `base`, or else a model on Hugging Face, which is downloaded once."""
        self.name = name
        folder = base / Path(name).expanduser()
        try:
            folder = folder if folder.is_dir() else Path(snapshot_download(name, allow_patterns=list(_FILES)))
        except Exception as error:  # The hub's client raises many kinds.
            raise Unreachable(f"findings.embedding_model: {name} could not be fetched: {error}") from None
        if lacking := [file for file in _FILES if not (folder / file).is_file()]:
            raise BadInput(f"findings.embedding_model: {name} has no {lacking[0]}")
        self._tokenizer = Tokenizer.from_file(str(folder / _FILES[0])).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores belong to ingestion.
        onnxruntime.disable_telemetry_events()
        self._model = onnxruntime.InferenceSession(folder / _FILES[1], options, ["CPUExecutionProvider"])
        self._inputs = {given.name for given in self._model.get_inputs()}

    def vectors(self, texts: Sequence[str]) -> dict[str, Vector]:
        """Each has length 1, so the product of two is their similarity."""
        found: dict[str, Vector] = {}
        for some in batches(sorted(set(texts), key=len), _AT_ONCE):
            tokens = [self._tokens(text) for text in some]
            ids, mask = numpy.zeros((2, len(some), max(map(len, tokens))), numpy.int64)
            for row, own in enumerate(tokens):
                ids[row, : len(own)], mask[row, : len(own)] = own, 1
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            states = self._model.run(None, {name: given[name] for name in self._inputs})[0]
            sums = (states * mask[:, :, None]).sum(axis=1)
            found |= zip(some, sums / numpy.linalg.norm(sums, axis=1, keepdims=True), strict=True)
        return found

    def _tokens(self, text: str) -> list[int]:
        encoded = self._tokenizer.encode(text)
        return list(compress(encoded.ids, encoded.attention_mask))[:_MOST_TOKENS]

    @staticmethod
    def centre(vectors: Sequence[Vector]) -> Vector:
        total = numpy.sum(vectors, axis=0)
        return total / numpy.linalg.norm(total)

    @staticmethod
    def densest(vectors: Sequence[Vector], least: float) -> list[int]:
        """The places of the vector that most are like, and of those others."""
        if not vectors:
            return []
        alike = numpy.array(vectors) @ numpy.array(vectors).T >= least
        return [int(place) for place in numpy.flatnonzero(alike[alike.sum(axis=1).argmax()])]

    @staticmethod
    def packed(vector: Vector) -> str:
        return b64encode(vector.astype("<f2").tobytes()).decode()

    @staticmethod
    def unpacked(text: str) -> Vector:
        return numpy.frombuffer(b64decode(text), "<f2").astype(float)
