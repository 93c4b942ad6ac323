"""The encoder as a model records it: which one, at which revision, and its stored vectors."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from textdwv.arrays import Floats
from textdwv.encoders.files import GRAPHS, POOLINGS, WEIGHTS, Pretrained, find_pretrained
from textdwv.errors import InputError

PROBE = "Where is the parcel that I ordered last week?"
PROBED = 16  # Sums of parts of that text's vector are stored, to recognise an encoder object.
SAME_MODEL = 0.25  # How far those sums may differ. Rounding and 8-bit arithmetic stay far below.
STAMP_BYTES = 8
MIN_TOKENS = 3  # A word between the marks of a text's start and end.

_GUESSED = (
    " Its files have no settings, so these are guesses. Check its card, and correct them with"
    " --encoder-tokens, --encoder-pooling and --encoder-prompt."
)


class Encoder:
    """``record`` is a `Pretrained`, or the class's name and a probe of an object that encodes."""

    def __init__(self, record: dict[str, Any], given: Any = None, guessed: bool = False) -> None:
        """``guessed`` says that the model's files gave no settings."""
        self.record, self._given, self.guessed = record, given, guessed
        self._remembered: Mapping[str, bytes] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoder) and self._stamp == other._stamp

    def __hash__(self) -> int:
        return hash(self._stamp)

    def __repr__(self) -> str:
        return "@".join(filter(None, [self.record["name"], self.record.get("revision")]))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @classmethod
    def of(cls, choice: Any) -> "Encoder":
        """Take a model of the hub, a folder, or any object with ``encode``."""
        if isinstance(choice, Encoder):
            return choice
        if isinstance(choice, str | os.PathLike):
            found, has_settings = find_pretrained(os.fspath(choice))
            return cls(found._asdict(), guessed=not has_settings)
        if isinstance(choice, bytes) or not callable(getattr(choice, "encode", None)):
            raise InputError("An encoder is a model's name, a folder, or an object with 'encode'.")
        name = type(choice).__qualname__
        vector = cls({"name": name}, choice).vectors([PROBE])[0]
        probe = [float(run.sum()) for run in np.array_split(vector, PROBED)]
        return cls({"name": name, "width": len(vector), "probe": probe}, choice)

    def adjusted(self, prompt: str | None, pooling: str | None, tokens: int | None) -> "Encoder":
        """Return this encoder with those of its settings replaced that are not None."""
        graph = self.record.get("graph")
        if not graph or (pooling and (graph in WEIGHTS or self.record["later_layers"])):
            raise InputError(f"The encoder {self} decides that setting itself. Leave it out.")
        if pooling is not None and pooling not in POOLINGS.values():
            choices = ", ".join(POOLINGS.values())
            raise InputError(f"There is no pooling {pooling!r}. Choose from {choices}.")
        if tokens is not None and not (isinstance(tokens, int) and tokens >= MIN_TOKENS):
            raise InputError(f"Cannot read only {tokens!r} tokens. Give {MIN_TOKENS} or more.")
        given = {"prompt": prompt, "poolings": pooling and (pooling,), "max_tokens": tokens}
        record = self.record | {name: value for name, value in given.items() if value is not None}
        changed = Encoder(record, guessed=self.guessed and not pooling)
        if tokens and tokens > self.record["max_tokens"]:
            changed.check()
            try:  # Fail now, rather than at the first long text in service.
                changed.vectors(["a " * tokens])
            except InputError as error:
                raise InputError(f"{self} cannot read {tokens:,} tokens. Give fewer.") from error
        return changed

    def usage(self) -> str | None:
        """Say how a pretrained model is run."""
        if "graph" not in (record := self.record):
            return None
        prompt = f"the prompt {record['prompt']!r}" if record["prompt"] else "no prompt"
        return (
            f"The encoder reads {record['max_tokens']} tokens, with "
            f"{' and '.join(record['poolings'])} pooling and {prompt}."
        ) + _GUESSED * self.guessed

    def run_by(self, other: "Encoder | None") -> "Encoder":
        """Return this encoder, with the other's object or files if those are the same model."""
        if other is None or other == self:
            return other or self
        ours, theirs = self.record, other.record
        if "revision" in ours and ours["revision"] == theirs.get("revision"):
            return Encoder(ours | {"name": theirs["name"]})
        if "probe" in ours and ours["width"] == theirs.get("width"):
            difference = np.linalg.norm(np.subtract(ours["probe"], theirs["probe"]))
            if difference <= SAME_MODEL * np.linalg.norm(ours["probe"]):
                return Encoder(ours, other._given)
        raise InputError(
            f"The model needs the encoder {self}, and this {other} gives other vectors. "
            "Give the one that it was trained with, or train again."
        )

    def if_given(self) -> Self | None:
        """Return this encoder if it is an object, which a model's file cannot name."""
        return None if self._given is None else self

    def remembering(self, embeddings: Iterable[tuple[str, bytes]]) -> Self:
        """Return this encoder with the stored embeddings of some documents, by their ids."""
        other = copy(self)
        other._remembered = {id: stored for id, stored in embeddings if self.made(stored)}
        return other

    def made(self, embedding: bytes) -> bool:
        return embedding.startswith(self._stamp)

    def embeddings(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's vector in the form that a model stores."""
        return [self._stamp + vector.astype("<f2").tobytes() for vector in self.vectors(texts)]

    def recalled(self, ids: Sequence[str], texts: Sequence[str]) -> Floats:
        """Return the documents' vectors, and encode only those that are not remembered."""
        new = [text for id, text in zip(ids, texts, strict=True) if id not in self._remembered]
        fresh = iter(self.embeddings(new) if new else ())
        stored = (self._remembered.get(id) or next(fresh) for id in ids)
        return np.array([np.frombuffer(one, "<f2", offset=STAMP_BYTES) for one in stored])

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Return unit vectors of shape (texts, width)."""
        found = self._model().encode(list(texts))
        try:
            vectors = np.asarray_chkfinite(found, np.float32)
        except (ValueError, TypeError):
            vectors = np.zeros(0, np.float32)
        width = self.record.get("width", vectors.shape[-1] if vectors.size else 1)
        if vectors.shape != (len(texts), width):
            raise InputError(
                f"The encoder {self} must return one row of finite numbers for each text, "
                "all of one length."
            )
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def check(self) -> None:
        """Raise the error that encoding would, if the encoder is missing."""
        self._model()

    def _model(self) -> Any:
        if self._given is not None:
            return self._given
        if "graph" not in self.record:
            raise InputError(
                f"The model's encoder is a Python object, {self}, which its file does not hold. "
                "Open it with Classifier.load(path, encoder=that_object)."
            )
        return _runtime(Pretrained(**self.record)._replace(poolings=tuple(self.record["poolings"])))

    @cached_property
    def _stamp(self) -> bytes:
        """A digest of all that decides the vectors. A folder may move, so its name is no part."""
        facts = json.dumps(self.record | {"name": ""}, sort_keys=True)
        return blake2b(facts.encode(), digest_size=STAMP_BYTES).digest()


@lru_cache(maxsize=2)
def _runtime(pretrained: Pretrained) -> Any:
    from textdwv.encoders.runtime import OnnxRuntime, TorchRuntime

    return (OnnxRuntime if pretrained.graph in GRAPHS else TorchRuntime)(pretrained)
