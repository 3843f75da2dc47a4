"""One folder for each library. Its `library.toml` says what it reads, and its adapter how it is called.

A Python adapter is a module with a function `load(tokenizer, options)`.

`tokenizer` is `Tokenizer.for_host()`. The object returned has `encode(text)`, and whichever of these the
library offers:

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
`ConnectionError` means "unavailable". Calls that are not compared are counted by their message, so whatever
varies in it belongs in parentheses or after a colon. Any other exception is the backend's own error. `load`
should encode nothing, since cold replays are forked from the state that it leaves.
"""
