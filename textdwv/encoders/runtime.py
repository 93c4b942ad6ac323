"""Run an exported model on ONNX Runtime."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import parent_process
from pathlib import Path

import numpy as np

from textdwv.arrays import Floats
from textdwv.encoders.files import TOKENIZER, Export, folder_of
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


class Runtime:
    """Gives a text the same vector whatever other texts come with it.

    Only texts of one length share a pass, so none is padded. An 8-bit graph scales its numbers by
    the largest in the pass, so there each text has its own. The session has no threads, which
    would not survive a fork.
    """

    def __init__(self, export: Export) -> None:
        with needs_extra("encoder", "An encoder"):
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

        self.export, folder = export, folder_of(export)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._alone = _scales_by_pass(folder / export.graph)
            self._session = onnxruntime.InferenceSession(
                folder / export.graph, options, ["CPUExecutionProvider"]
            )
            tokenizer = Tokenizer.from_file(folder / TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(export.max_tokens)
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise self._failure(error) from error
        self._inputs = {
            one.name: np.int32 if "int32" in one.type else np.int64
            for one in self._session.get_inputs()
        }
        outputs = [one.name for one in self._session.get_outputs()]
        self._output = POOLED if POOLED in outputs else outputs[0]
        if export.later_layers and self._output != POOLED:
            raise InputError(
                f"The encoder {export.name} has layers after its pooling, and its ONNX file lacks "
                "them. Export the whole model, or name another."
            )
        skips = export.prompt and not export.pools_prompt
        self._skipped = len(self._tokenizer.encode(export.prompt).ids) - 1 if skips else 0

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return shape (texts, width)."""
        texts = [self.export.prompt + text for text in texts]
        if self.export.lower_case:
            texts = [text.lower() for text in texts]
        tokens = [self._tokenizer.encode(text).ids or [0] for text in texts]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        passes = []
        for length, rows in by_length.items():
            step = 1 if self._alone else BATCH_TOKENS // length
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
            raise self._failure(error) from error
        if states.ndim == 2:
            return states
        text = states[:, min(self._skipped, states.shape[1] - 1) :]
        modes = self.export.poolings
        return np.hstack([POOLINGS[mode](states if mode == "cls" else text) for mode in modes])

    def _failure(self, error: Exception) -> InputError:
        cause = " ".join(str(error).split())[:200]
        return InputError(f"Cannot run the encoder {self.export.name} ({cause}). Name another.")


def _scales_by_pass(graph: Path) -> bool:
    """Say whether the graph has one of the operators that quantise as they run."""
    with open(graph, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"DynamicQuantize") >= 0
