"""One folder for each library. Its `library.toml` says what it reads, and its adapter how it is called.

An adapter is the only place where a library's calls are written. The host runs it, an exported suite carries
a copy of it, and a repro is cut from its source. `loader.py` describes the shape of a Python adapter.

The host calls a module's `load(tokenizer, options)`, where `tokenizer` is `Tokenizer.for_host()`. The object
returned has `encode(text)`, and whichever of these the library offers:

    encode(text, add_special_tokens=False)        decode(ids, skip_special_tokens) -> str
    encode_ordinary(text)                         decode_stream(ids, skip_special_tokens) -> pieces of text
    encode_offsets(text) -> (start, end) pairs    encode_batch(texts) -> a list of ids for each
    encode_segments(segments)
    chat(messages, tools, add_generation_prompt, continue_final_message, chat_template_kwargs)

A method set to None is absent. Offsets count code points.
Optional attributes: `version`; `thread_safe = False` (no `encode_threads`); `forkable = False` (a forked
copy would share state, such as a child process); `cpu_time_ns()`, where another process does the work;
`counts_only = True` (`encode` and `chat` give a number of tokens in place of ids); `is_server = True`.

`NotImplementedError` means "unsupported", and `ChildProcessError` that the backend crashed. From a server,
`ConnectionError` means "unavailable". Such calls are counted by their error's message, so any part of a
message that varies belongs in parentheses or after a colon. Any other exception is the backend's own error.
`load` should encode nothing, because every fresh instance is a fork of the state that `load` leaves.
"""
