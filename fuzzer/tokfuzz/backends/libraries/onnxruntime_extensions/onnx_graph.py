"""The ONNX graph into which onnxruntime-extensions converts a slow tokenizer, run by onnxruntime."""

from typing import Any

import numpy
import onnxruntime
import onnxruntime_extensions
from transformers import AutoTokenizer

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


def open_session(graph: Any) -> Any:
    onnxruntime.disable_telemetry_events()
    graph.ir_version = min(
        graph.ir_version, 9
    )  # The newest onnx may write a version that onnxruntime cannot read.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def count_added(original: Any) -> tuple[int, int]:
    """How many special tokens go before and after a text. The graph always adds them."""
    ids = original.build_inputs_with_special_tokens([-1])
    return ids.index(-1), ids[::-1].index(-1)


@adapter("onnxruntime-extensions")
def load(files: Files) -> Operations:
    original = AutoTokenizer.from_pretrained(files.folder, use_fast=False, trust_remote_code=False)
    tokenizer = open_session(onnxruntime_extensions.gen_processing_models(original, pre_kwargs={})[0])
    before, after = count_added(original)

    def run(text: str) -> Any:
        inputs = {tokenizer.get_inputs()[0].name: numpy.array([text], dtype=object)}
        return tokenizer.run(None, inputs)[0].ravel().tolist()

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return run(text) if add_special_tokens else run(text)[before : -after or None]

    return locals()
