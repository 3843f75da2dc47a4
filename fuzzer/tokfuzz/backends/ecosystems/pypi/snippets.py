"""How each Python library is loaded and called, in the words that its maintainer would use.

A snippet makes the same calls as the library's adapter. In it, `$t` is the loaded library, `$x` the call's
payload, `$add` and `$skip` its flags, `$kept` the ids without those to skip, and `$options` a chat's options.
It may use the variables that `tokenizer_code` defines.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from tokfuzz.backends.ecosystems.repro import VersionedBackend
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.user_files import read_json


@dataclass(frozen=True)
class Snippet:
    imports: str
    load: str
    calls: Mapping[str, str]
    """An expression for each operation."""
    setup: Mapping[str, str] = field(default_factory=dict)
    """Statements that an operation needs first."""


def _before(party: VersionedBackend, version: str) -> bool:
    return Version(party.version) < Version(version)


def _stream(start: str, step: str, flush: str = "") -> str:
    return (
        f"def ${{t}}_stream(ids, skip):\n    stream = {start}\n"
        f'    return "".join({step} or "" for i in ids){flush and " + " + flush}'
    )


_STREAM = {"decode_stream": "${t}_stream($x, skip=$skip)"}


def _tiktoken(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import tiktoken",
        '$t = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)',
        {
            "encode": '$t.encode($x, allowed_special="all")',
            "encode_ordinary": "$t.encode_ordinary($x)",
            "encode_batch": '$t.encode_batch($x, allowed_special="all")',
            "decode": "$t.decode($kept)",
        },
    )


def _riptoken(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import riptoken",
        "$t = riptoken.CoreBPE(ranks, specials, pattern)",
        {
            "encode": "$t.encode($x, set(specials))",
            "encode_ordinary": "$t.encode_ordinary($x)",
            "encode_batch": "$t.encode_batch($x, set(specials))",
            "decode": '$t.decode_bytes($kept).decode(errors="replace")'
            if _before(party, "0.2")
            else "$t.decode($kept)",
        },
    )


def _has_blocks(tokenizer: Tokenizer) -> bool:
    document = document_of(tokenizer)
    return bool(document.get("truncation") or document.get("padding"))


def _json_loader(ignores_blocks: bool) -> str:
    if not ignores_blocks:
        return "$t = tokenizers.Tokenizer.from_file(json_file)"
    return (
        "# Without the file's truncation and padding, as transformers and vLLM load it.\n"
        'unbounded = json.loads(Path(json_file).read_bytes()) | {"truncation": None, "padding": None}\n'
        "$t = tokenizers.Tokenizer.from_str(json.dumps(unbounded))"
    )


def _tokenizers(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    old = _before(party, "1.0.0.dev0")
    usable = "" if old else ".compile()"
    stream = (
        _stream("tokenizers.decoders.DecodeStream(skip_special_tokens=skip)", "stream.step($t, i)")
        if old
        else _stream("$t.decode_stream(skip_special_tokens=skip)", "stream.step(i)")
    )
    ignores_blocks = bool(party.backend.options.get("ignore_blocks")) and _has_blocks(tokenizer)
    document = "unbounded" if ignores_blocks else "json.loads(Path(json_file).read_bytes())"
    ordinary = (
        "# Plain text: the same tokenizer without its added tokens.\n"
        f'plain = {document} | {{"added_tokens": []}}\n'
        f"${{t}}_plain = tokenizers.Tokenizer.from_str(json.dumps(plain)){usable}"
    )
    return Snippet(
        "import tokenizers",
        _json_loader(ignores_blocks) + usable,
        {
            "encode": "$t.encode($x, add_special_tokens=$add).ids",
            "encode_ordinary": "${t}_plain.encode($x, add_special_tokens=False).ids",
            "encode_offsets": "[list(span) for span in $t.encode($x, add_special_tokens=False).offsets]",
            "encode_batch": "[one.ids for one in $t.encode_batch($x, add_special_tokens=False)]",
            "decode": "$t.decode($x, skip_special_tokens=$skip)",
            **_STREAM,
        },
        {"encode_ordinary": ordinary, "decode_stream": stream},
    )


def _tiktoken_converter(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    plain = _tokenizers(party, tokenizer)
    kept = [marker.text for marker in tokenizer.markers if not marker.special]
    convert = f"""\
os.environ["TIKTOKEN_CACHE_DIR"] = ""
converter = TikTokenConverter(vocab_file=rank_file, pattern=pattern)
converter.additional_special_tokens = []
converted = converter.converted()
for marker in sorted(specials, key=specials.get):
    special = marker not in {ascii(kept).replace("$", "$$")}
    converted.add_tokens([tokenizers.AddedToken(marker, normalized=False, special=special)])
converted.save(${{t}}_file := str(Path(scratch.name, "converted.json")))
"""
    return replace(
        plain,
        imports="import tokenizers\nfrom transformers.convert_slow_tokenizer import TikTokenConverter",
        load=convert + plain.load.replace("json_file", "${t}_file"),
        setup={op: code.replace("json_file", "${t}_file") for op, code in plain.setup.items()},
    )


def _fastokens(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import fastokens._native",
        "$t = fastokens._native.Tokenizer.from_file(json_file)",
        {
            "encode": "$t.encode($x, add_special_tokens=$add).ids",
            "encode_ordinary": "$t.encode_ordinary($x).ids",
            "encode_segments": '$t.encode_segments([(s["text"], s["allow_special"]) for s in $x]).ids',
            "encode_batch": "[one.ids for one in $t.encode_batch($x, add_special_tokens=False)]",
            "decode": "$t.decode($x, skip_special_tokens=$skip)",
            **_STREAM,
        },
        {
            "decode_stream": _stream(
                "fastokens._native.DecodeStream(skip_special_tokens=skip)", "stream.step($t, i)"
            )
        },
    )


_WHISPER_DECODE = """\
from transformers import PreTrainedTokenizerBase

# Whisper's own decode drops timestamps and the previous prompt by design.
$t.decode = PreTrainedTokenizerBase.decode.__get__($t)"""


def _transformers(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    trust = ", trust_remote_code=True" * bool(party.backend.options.get("trust_remote_code"))
    config = tokenizer.folder / "tokenizer_config.json"
    asks = config.exists() and read_json(config).get("clean_up_tokenization_spaces")
    return Snippet(
        "from transformers import AutoTokenizer",
        f"$t = AutoTokenizer.from_pretrained(folder{trust})"
        + "\n$t.clean_up_tokenization_spaces = False" * bool(asks),
        {
            "encode": "$t.encode($x, add_special_tokens=$add)",
            "encode_batch": '$t($x, add_special_tokens=False)["input_ids"]',
            "decode": "$t.decode($x, skip_special_tokens=$skip)",
            "chat": "$t.apply_chat_template($x, tokenize=True, return_dict=False, **$options)",
        },
        {"decode": _WHISPER_DECODE} if "<|notimestamps|>" in {m.text for m in tokenizer.markers} else {},
    )


def _sentencepiece(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import sentencepiece",
        "$t = sentencepiece.SentencePieceProcessor(model_file=model_file)",
        dict.fromkeys(("encode", "encode_ordinary", "encode_batch"), "$t.encode($x)")
        | {"decode": "$t.decode($kept)"},
    )


def _mistral_common(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "from mistral_common.tokens.tokenizers.tekken import SpecialTokenPolicy, Tekkenizer",
        "$t = Tekkenizer.from_file(model_file)",
        dict.fromkeys(("encode", "encode_ordinary"), "$t.encode($x, bos=False, eos=False)")
        | {"decode": "${t}_decode($x, SpecialTokenPolicy.IGNORE if $skip else SpecialTokenPolicy.KEEP)"},
        {
            "decode": "def ${t}_decode(ids, policy):\n"
            '    if hasattr(Tekkenizer, "special_token_policy"):\n'
            "        $t.special_token_policy = policy\n"
            "        return $t.decode(ids)\n"
            "    return $t.decode(ids, special_token_policy=policy)"
        },
    )


def _kitoken(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    own = tokenizer.format in ("sentencepiece", "tekken")
    source = f"from_{tokenizer.format}_file(model_file)" if own else "from_tokenizers_file(json_file)"
    return Snippet(
        "import kitoken",
        f"$t = kitoken.Kitoken.{source}",
        {
            "encode": "$t.encode($x, True)",
            "encode_batch": "$t.encode_all($x, True)",
            "decode": '$t.decode($kept, True).decode(errors="replace")',
        },
    )


def _tokie(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import tokie",
        "$t = tokie.Tokenizer.from_json(json_file)",
        {
            "encode": "ids_of($t.encode($x, $add))",
            "encode_batch": "[ids_of(one) for one in $t.encode_batch($x, False)]",
            "decode": "$t.decode($kept)",
        },
        dict.fromkeys(
            ("encode", "encode_batch"),
            'def ids_of(encoding):\n    return getattr(encoding, "ids", encoding)  # early releases give a list',
        ),
    )


def _splintr(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    step = ("stream.add_token(i)", "stream.flush()")
    if tokenizer.format == "ranks":
        return Snippet(
            "import splintr",
            "$t = splintr.Tokenizer(rank_file, pattern, specials)",
            {
                "encode": "$t.encode_with_special($x)",
                "encode_ordinary": "$t.encode_ordinary($x)",
                "encode_batch": "$t.encode_batch_with_special($x)",
                "decode": "$t.decode_with_special($kept)",
                "decode_stream": "${t}_stream($kept, skip=False)",
            },
            {"decode_stream": _stream("$t.streaming_decoder_with_special()", *step)},
        )
    start = "$t.streaming_decoder() if skip else $t.streaming_decoder_with_special()"
    return Snippet(
        "import splintr",
        "$t = splintr.from_json(json_file)",
        {
            "encode": "$t.encode_raw($x)",
            "encode+": "$t.encode($x)",
            "encode_ordinary": "$t.encode_ordinary($x)",
            "encode_batch": "$t.encode_batch($x)",
            "decode": "$t.decode_with_special($x)",
            "decode+": "$t.decode($x)",
            **_STREAM,
        },
        {"decode_stream": _stream(start, *step)},
    )


def _gigatoken(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return Snippet(
        "import gigatoken",
        "$t = gigatoken.Tokenizer.from_json(Path(json_file).read_bytes())",
        {
            "encode": "$t.encode($x).tolist()",
            "encode_batch": "$t.encode_batch_list($x, parallel=True)",
            "decode": '$t.decode($kept).decode(errors="replace")',
        },
    )


def _iree(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    stream = _stream("$t.decode_stream(skip_special_tokens=skip)", "stream.feed([i])", "stream.finalize()")
    return Snippet(
        "import iree.tokenizer",
        "$t = iree.tokenizer.Tokenizer.from_file(json_file)",
        {
            "encode": "$t.encode($x, add_special_tokens=$add)",
            "encode_batch": "$t.encode_batch($x, add_special_tokens=False)",
            "decode": "$t.decode($x, skip_special_tokens=$skip)",
            **_STREAM,
        },
        {"decode_stream": stream},
    )


_CHAT = """\
def ${t}_chat(messages, continue_final_message=False, **options):
    messages = [{key: value for key, value in m.items() if value is not None} for m in messages]
    prompt = ${t}_render({"documents": None, "tools": None, **named_tokens, **options, "messages": messages})
    if continue_final_message:
        prompt = "".join(prompt.rpartition(messages[-1]["content"])[:2])
    return $t.encode(prompt, add_special_tokens=False).ids"""


def _templated(tokenizer: Tokenizer, imports: str, engine: str) -> Snippet:
    load = f"""\
def fail(message):
    raise ValueError(message)

functions = {{"raise_exception": fail, "strftime_now": time.strftime}}
filters = {{"tojson": lambda value, **options: json.dumps(value, **{{"ensure_ascii": False}} | options)}}
{engine}
{_json_loader(_has_blocks(tokenizer))}
$t = $t.compile() if hasattr($t, "compile") else $t"""
    return Snippet(
        f"{imports}\nimport tokenizers", load, {"chat": "${t}_chat($x, **$options)"}, {"chat": _CHAT}
    )


def _minijinja(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return _templated(
        tokenizer,
        "import minijinja",
        r"""templates = {"chat": re.sub(r"(\{%[-+]?\s*(?:end)?)generation\b", r"\1with", chat_template)}
engine = minijinja.Environment(
    templates=templates, filters=filters, globals=functions, trim_blocks=True, lstrip_blocks=True
)
${t}_render = lambda context: engine.render_template("chat", **context)""",
    )


def _jinja2(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    return _templated(
        tokenizer,
        "from jinja2.sandbox import ImmutableSandboxedEnvironment",
        r"""engine = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
engine.filters |= filters
template = re.sub(r"(\{%[-+]?\s*(?:end)?)generation\b", r"\1with", chat_template)
${t}_render = engine.from_string(template, globals=functions).render""",
    )


_USER_CALLS = {
    "encode": "list($t.encode($x))",
    "encode+": "list($t.encode($x, add_special_tokens=True))",
    "encode_ordinary": "list($t.encode_ordinary($x))",
    "encode_offsets": "[list(span) for span in $t.encode_offsets($x)]",
    "encode_segments": "list($t.encode_segments($x))",
    "encode_batch": "[list(ids) for ids in $t.encode_batch($x)]",
    "decode": "with_flag($t.decode, $x, $skip)",
    "decode_stream": '"".join(with_flag($t.decode_stream, $x, $skip))',
    "chat": "list($t.chat($x, **$request))",
}
_USER_SETUP = dict.fromkeys(
    ("decode", "decode_stream"),
    """\
def with_flag(decode, ids, skip):
    parameters = inspect.signature(decode).parameters
    if "skip_special_tokens" in parameters:
        return decode(ids, skip_special_tokens=skip)
    return decode(ids, skip) if len(parameters) > 1 else decode(ids)""",
)


def _user_file(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    load = """\
sys.path.append(str(Path(arguments.backend).absolute().parent))
$t = runpy.run_path(arguments.backend)["load"](str(folder))"""
    return Snippet("", load, _USER_CALLS, _USER_SETUP)


def _entry_point(party: VersionedBackend, tokenizer: Tokenizer) -> Snippet:
    target = ascii(party.backend.options["value"]).replace("$", "$$")
    load = f'adapter = pkgutil.resolve_name({target})\n$t = getattr(adapter, "load", adapter)(str(folder))'
    return Snippet("", load, _USER_CALLS, _USER_SETUP)


SNIPPETS: Mapping[str, Callable[[VersionedBackend, Tokenizer], Snippet]] = {
    "ecosystems.user.entry_point_adapter": _entry_point,
    "libraries.fastokens.adapter": _fastokens,
    "libraries.gigatoken.adapter": _gigatoken,
    "libraries.iree_tokenizer.adapter": _iree,
    "libraries.jinja2.adapter": _jinja2,
    "libraries.kitoken.adapter": _kitoken,
    "libraries.minijinja.adapter": _minijinja,
    "libraries.mistral_common.adapter": _mistral_common,
    "libraries.riptoken.adapter": _riptoken,
    "libraries.sentencepiece.adapter": _sentencepiece,
    "libraries.splintr_rs.adapter": _splintr,
    "libraries.tiktoken.adapter": _tiktoken,
    "libraries.tokenizers.converted_by_transformers": _tiktoken_converter,
    "libraries.tokenizers.adapter": _tokenizers,
    "libraries.tokie.adapter": _tokie,
    "libraries.transformers.adapter": _transformers,
    "ecosystems.user.file_adapter": _user_file,
}
"""By adapter. A key of `calls` that ends in `+` is for the operation with its flag set."""
