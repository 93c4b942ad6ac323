"""Run a model on ONNX Runtime or, if it has no ONNX file, through Sentence Transformers."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

import numpy as np

from textdwv.arrays import Floats
from textdwv.encoders.files import TOKENIZER, Pretrained, check_sentence_transformers, folder_of
from textdwv.errors import InputError, needs_extra
from textdwv.parallel import cores

BATCH_TOKENS = 1024  # More per pass are no faster.
POOLED = "sentence_embedding"  # The output of a graph that does its own pooling.


def _weighted_mean(states: Floats) -> Floats:
    return np.average(states, axis=1, weights=np.arange(1, states.shape[1] + 1))


# From the states of shape (texts, tokens, width) to shape (texts, width).
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": _weighted_mean,
    "lasttoken": lambda states: states[:, -1],
}


class OnnxRuntime:
    """Gives a text the same vector whatever other texts come with it.

    Only texts of one length share a pass, so none is padded. An 8-bit graph scales its numbers by
    the largest in the pass, so there each text has its own. The session has no threads, which
    would not survive a fork.
    """

    def __init__(self, pretrained: Pretrained) -> None:
        with needs_extra("encoder", "An encoder"):
            import onnxruntime
            import tokenizers

        self.pretrained, folder = pretrained, folder_of(pretrained)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._alone = _scales_by_pass(folder / pretrained.graph)
            self._session = onnxruntime.InferenceSession(
                folder / pretrained.graph, options, ["CPUExecutionProvider"]
            )
            self._tokenizer = _tokenizer(tokenizers, folder / TOKENIZER, pretrained.max_tokens)
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise _failure(pretrained, error) from error
        self._inputs = {
            one.name: np.int32 if "int32" in one.type else np.int64
            for one in self._session.get_inputs()
        }
        outputs = [one.name for one in self._session.get_outputs()]
        self._output = POOLED if POOLED in outputs else outputs[0]
        if pretrained.later_layers and self._output != POOLED:
            raise InputError(
                f"The encoder {pretrained.name} has layers after its pooling, and its ONNX file "
                "lacks them. Export the whole model, or name another."
            )
        skips = pretrained.prompt and not pretrained.pools_prompt
        self._skipped = len(self._tokenizer.encode(pretrained.prompt).ids) - 1 if skips else 0

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return shape (texts, width)."""
        texts = [self.pretrained.prompt + text for text in texts]
        if self.pretrained.lower_case:
            texts = [text.lower() for text in texts]
        tokens = [self._tokenizer.encode(text).ids or [0] for text in texts]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        passes = []
        for length, rows in by_length.items():
            step = 1 if self._alone else max(1, BATCH_TOKENS // length)
            passes += [rows[start : start + step] for start in range(0, len(rows), step)]
        # Workers have a core each already.
        threads = 1 if parent_process() else min(cores(), len(passes))
        with ThreadPoolExecutor(threads) as pool:
            run = pool.map if threads > 1 else map
            vectors = list(run(self._pass, ([tokens[row] for row in rows] for rows in passes)))
        return np.concatenate(vectors)[np.concatenate(passes).argsort()]

    def _pass(self, tokens: list[list[int]]) -> Floats:
        ids = np.array(tokens)
        fill = {"input_ids": ids, "attention_mask": 1, "position_ids": np.arange(ids.shape[1])}
        feed = {
            name: np.full(ids.shape, fill.get(name, 0), kind) for name, kind in self._inputs.items()
        }
        try:
            [states] = self._session.run([self._output], feed)
        except Exception as error:
            raise _failure(self.pretrained, error) from error
        if states.ndim == 2:
            return states
        text = states[:, min(self._skipped, states.shape[1] - 1) :]
        modes = self.pretrained.poolings
        return np.hstack([POOLINGS[mode](states if mode == "cls" else text) for mode in modes])


class TorchRuntime:
    """Sentence Transformers on the processor. It runs no code from the model's files."""

    def __init__(self, pretrained: Pretrained) -> None:
        check_sentence_transformers(pretrained.name)
        self.pretrained, folder = pretrained, folder_of(pretrained)
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils import logging

            had_bar = logging.is_progress_bar_enabled()
            logging.disable_progress_bar()
            self._model = SentenceTransformer(str(folder), device="cpu")
            if had_bar:
                logging.enable_progress_bar()
        except Exception as error:
            raise _failure(pretrained, error) from error
        self._model.max_seq_length = pretrained.max_tokens

    def encode(self, texts: Sequence[str]) -> Floats:
        import torch

        if parent_process():  # A worker has one core, and its parent's threads are gone.
            torch.set_num_threads(1)
        try:
            return self._model.encode(texts, prompt=self.pretrained.prompt, show_progress_bar=False)
        except Exception as error:
            raise _failure(self.pretrained, error) from error


def _failure(pretrained: Pretrained, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200]
    return InputError(f"Cannot run the encoder {pretrained.name} ({cause}). Name another.")


def _tokenizer(library: Any, path: Path, max_tokens: int) -> Any:
    """Version 1 of tokenizers has a new interface, and transformers still requires the old."""
    tokenizer = library.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = None, library.Truncation(max_tokens)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def _scales_by_pass(graph: Path) -> bool:
    """Say whether the graph has one of the operators that quantise as they run."""
    with open(graph, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"DynamicQuantize") >= 0
