"""llama.cpp's vocabulary tests: raw texts in `NAME.inp`, and a line of ids for each text in `NAME.out`."""

from collections.abc import Mapping

SEPARATOR = "__ggml_vocab_test__"


def files(key: str, ids: Mapping[str, list[int]]) -> dict[str, bytes]:
    # A text that starts with U+FEFF must not open the file, where it would be taken for a byte order mark.
    texts = sorted(ids, key=lambda text: text.startswith("\ufeff"))
    key = key.removesuffix(".gguf")
    return {
        f"ggml-vocab-{key}.gguf.inp": "".join(f"{text}\n{SEPARATOR}\n" for text in texts).encode(),
        f"ggml-vocab-{key}.gguf.out": "".join(" ".join(map(str, ids[t])) + "\n" for t in texts).encode(),
    }
