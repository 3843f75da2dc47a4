"""A crate's finding as a Rust test. Placeholders are those of `snippets`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.ecosystems.literals import comment, rust, rust_json, rust_str, value_of
from tokfuzz.backends.ecosystems.repro import (
    ReproProgram,
    ReproRequest,
    driver,
    file_name,
    payload_names,
    request_of,
    skipped_ids,
    specials_of,
    tokenizer_files,
    usage,
)
from tokfuzz.backends.ecosystems.toolchain import release_of
from tokfuzz.model.case import Call
from tokfuzz.model.operations import OPERATIONS


@dataclass(frozen=True)
class _Crate:
    load: str
    calls: Mapping[str, str]


_READ_RANKS = """\
let file = std::fs::read_to_string(&path).unwrap();
let pairs = file.lines().filter_map(|line| line.split_once(' '));
let decode = |token| base64::Engine::decode(&base64::prelude::BASE64_STANDARD, token).unwrap();
let ranks = pairs.map(|(token, rank)| (decode(token), rank.parse::<u32>().unwrap())).collect();
let markers: Vec<(&str, u32)> = vec![$markers];
let specials = markers.iter().map(|(text, id)| (text.to_string(), *id)).collect();
let pattern = $pattern;
"""


def _stream(start: str, step: str, finish: str = "") -> str:
    return (
        f"{{\n    let (mut stream, mut text) = ({start}, String::new());\n"
        f"    for &id in &$x {{\n        {step};\n    }}\n    text{finish}\n}}"
    )


def _llm_tokenizer(release: tuple[int, ...]) -> _Crate:
    since = {
        key: release_of(first, "") for key, first in libraries_in("cargo")["llm-tokenizer"].since.items()
    }
    prompt = "tokenizer.encode(&tokenizer.apply_chat_template(&$x, params)?, false)?"
    if release >= since["prepared-encoding"]:
        prompt = """\
let prompt = tokenizer.apply_chat_template_with_encoding(&$x, params, None)?;
    match prompt.encoding {
        llm_tokenizer::traits::PromptEncoding::FromText => tokenizer.encode(&prompt.text, false)?,
        llm_tokenizer::traits::PromptEncoding::Deferred(job) => job.run()?,
    }"""
    chat = """{
    let request: Value = serde_json::from_str($request)?;
    let kwargs: std::collections::HashMap<String, Value> =
        serde_json::from_value(request["chat_template_kwargs"].clone())?;
    let params = llm_tokenizer::chat_template::ChatTemplateParams {
        add_generation_prompt: request["add_generation_prompt"] == true,
        tools: request["tools"].as_array().map(Vec::as_slice),
        template_kwargs: (!kwargs.is_empty()).then_some(&kwargs),
        ..Default::default()
    };
    """
    return _Crate(
        """\
use llm_tokenizer::factory::{create_tokenizer_with_chat_template, discover_chat_template_in_dir};
let template = discover_chat_template_in_dir(std::path::Path::new(&path).parent().unwrap());
let tokenizer = create_tokenizer_with_chat_template(&path, template.as_deref()).unwrap();""",
        {
            "encode": "tokenizer.encode(&$x, $add)?.token_ids().to_vec()",
            "encode_batch": "tokenizer.encode_batch(&$strs, false)?.iter().map(|e| e.token_ids().to_vec()).collect()",
            "decode": "tokenizer.decode(&$x, $skip)?",
            "decode_stream": _stream(
                "llm_tokenizer::sequence::Sequence::new_with_options(tokenizer.clone(), $skip)",
                "text += &stream.append_token(id)?",
                " + &stream.finish()?" * (release >= since["finish"]),
            ),
            "chat": f"{chat}{prompt}\n}}.token_ids().to_vec()",
        },
    )


_CRATES = {
    "riptoken": _Crate(
        _READ_RANKS + "let tokenizer = riptoken::CoreBPE::new(ranks, specials, pattern).unwrap();",
        {
            "encode": "tokenizer.encode(&$x, &markers.iter().map(|marker| marker.0).collect())",
            "encode_ordinary": "tokenizer.encode_ordinary(&$x)",
            "encode_batch": "tokenizer.encode_batch(&$strs, &markers.iter().map(|marker| marker.0).collect())",
            "decode": "String::from_utf8_lossy(&tokenizer.decode_bytes(&$kept)).into_owned()",
        },
    ),
    "tiktoken-rs": _Crate(
        _READ_RANKS + "let tokenizer = tiktoken_rs::CoreBPE::new(ranks, specials, pattern).unwrap();",
        {
            "encode": "tokenizer.encode_with_special_tokens(&$x)",
            "encode_ordinary": "tokenizer.encode_ordinary(&$x)",
            "decode": "String::from_utf8_lossy(&tokenizer._decode_native_and_split($kept.clone())"
            ".flatten().collect::<Vec<u8>>()).into_owned()",
        },
    ),
    "fastokens": _Crate(
        "let tokenizer = fastokens::Tokenizer::from_file(std::path::Path::new(&path)).unwrap();",
        {
            "encode": "tokenizer.encode_with_special_tokens(&$x, $add)?",
            "encode_ordinary": "tokenizer.encode_ordinary(&$x)?",
            "encode_segments": "tokenizer.encode_segments(&$x.iter().map(|s| fastokens::EncodeSegment {\n"
            '    text: s["text"].as_str().unwrap(),\n    allow_special: s["allow_special"] == true,\n'
            "}).collect::<Vec<_>>())?",
            "encode_batch": "tokenizer.encode_batch(&$strs, false)?",
            "decode": "tokenizer.decode(&$x, $skip)?",
            "decode_stream": _stream(
                "fastokens::DecodeStream::new(Vec::new(), $skip)",
                "text.extend(stream.step(&tokenizer, vec![id])?)",
            ),
        },
    ),
    "tokenizers": _Crate(
        "let tokenizer = tokenizers::Tokenizer::from_file(&path).unwrap();",
        {
            "encode": "tokenizer.encode($x.as_str(), $add)?.get_ids().to_vec()",
            "encode_ordinary": "{\n    let mut plain: Value = serde_json::from_slice(&std::fs::read(&path)?)?;\n"
            '    plain["added_tokens"] = json!([]);\n'
            "    tokenizers::Tokenizer::from_bytes(plain.to_string())?\n}"
            ".encode($x.as_str(), false)?.get_ids().to_vec()",
            "encode_offsets": "tokenizer.encode_char_offsets($x.as_str(), false)?.get_offsets().iter()"
            ".map(|span| vec![span.0 as u32, span.1 as u32]).collect()",
            "encode_batch": "tokenizer.encode_batch($strs, false)?.iter().map(|e| e.get_ids().to_vec()).collect()",
            "decode": "tokenizer.decode(&$x, $skip)?",
            "decode_stream": _stream("tokenizer.decode_stream($skip)", "text.extend(stream.step(id)?)"),
        },
    ),
}
_TYPES = {
    "text": "String",
    "texts": "Vec<String>",
    "ids": "Vec<u32>",
    "batch": "Vec<Vec<u32>>",
    "offsets": "Vec<Vec<u32>>",
}
_MANIFEST = """\
[package]
name = "repro"
version = "0.0.0"
edition = "2021"

[workspace]

[dependencies]
base64 = "0.22"
serde_json = {{ version = "1", features = ["preserve_order"] }}
{name} = {{ version = "={version}"{settings} }}

[[test]]
name = "repro"
path = "repro.rs"

[profile.release]
opt-level = 2
codegen-units = 16
"""
_TEST = """\
// Bug: {title}
// Run: {usage}

#[allow(unused_imports)]
use serde_json::{{json, Value}};

#[test]
fn repro() {{
    let path = std::env::var("TOKENIZER_FILE").unwrap_or("./{file}".into());
{load}
    println!("loaded");

{payloads}
    let calls = || -> Result<{result}, Box<dyn std::error::Error + Send + Sync>> {{
{calls}
    }};
    let actual = calls().inspect_err(|error| println!("error: {{error}}")).unwrap();
    println!("result: {{}}", json!(actual));
{assertion}
}}
"""


def _indented(code: str, depth: int) -> str:
    return "\n".join("    " * depth + line for line in code.splitlines())


def _payload(name: str, call: Call) -> str:
    if kind := _TYPES.get(OPERATIONS[call.op].payload):
        return f"let {name}: {kind} = {rust(call.payload)};"
    return f"let {name}: Vec<Value> = serde_json::from_str({rust_json(call.payload)}).unwrap();"


def rust_test(request: ReproRequest) -> ReproProgram:
    name, example = request.library.removeprefix("crate:"), request.example
    release = release_of(request.version, request.library)
    crate = _llm_tokenizer(release) if name == "llm-tokenizer" else _CRATES[name]
    reads_ranks = crate.load.startswith(_READ_RANKS) or (
        name == "llm-tokenizer" and example.tokenizer.format == "ranks"
    )

    def expression(call: Call, payload: str) -> str:
        skipped = skipped_ids(call, example.tokenizer)
        return Template(request.call_code(crate.calls, call.op)).substitute(
            x=payload,
            strs=f"{payload}.iter().map(String::as_str).collect::<Vec<_>>()",
            add=str(bool(call.option("add_special_tokens"))).lower(),
            skip=str(bool(call.option("skip_special_tokens"))).lower(),
            kept=f"{payload}.iter().copied().filter(|id| !{skipped}.contains(id)).collect::<Vec<u32>>()"
            if skipped
            else payload,
            request=rust_json(request_of(call)),
        )

    names, op = payload_names(example.case), example.case[-1].op
    *earlier, last = map(expression, example.case, names)
    lines = [
        f"let _: {_TYPES[OPERATIONS[call.op].result]} = {code};"
        for call, code in zip(example.case, earlier, strict=False)
    ]
    result, assertion = _TYPES[OPERATIONS[op].result], "// It must come this far without a panic or an error."
    if request.check == "roundtrip":
        lines, last, result = [*lines, f"let ids = {last};"], expression(Call("decode", []), "ids"), "String"
    if request.check == "growth":
        timed = "let start = std::time::Instant::now();\n    " + expression(example.case[-1], "text")
        sixteenth = (
            f"let short: String = {names[-1]}.chars().take({names[-1]}.chars().count() / 16).collect();"
        )
        if not isinstance(example.case[-1].payload, str):
            sixteenth = f"let short = {names[-1]}[..{names[-1]}.len() / 16].to_vec();"
        lines = [
            sixteenth,
            f"let mut seconds = Vec::new();\nfor text in [short, {names[-1]}.clone()] {{\n    {timed};",
            "    seconds.push(start.elapsed().as_secs_f64());\n}",
        ]
        last, result, assertion = "seconds", "Vec<f64>", "assert!(actual[1] < 40.0 * actual[0]);"
    elif request.check == "control":
        assertion = f"assert!(!actual.iter().any(|id| {request.control_ids}.contains(id)));"
    elif request.expected is not None:
        assertion = (
            f"let expected: {result} = {rust(value_of(request.expected, op))};\nassert_eq!(actual, expected);"
        )
    load = Template(crate.load).substitute(
        markers=", ".join(f"({rust_str(text)}, {number})" for text, number in specials_of(example).items()),
        pattern=rust_str(example.tokenizer.pattern or ""),
    )
    test = _TEST.format(
        title=comment(request.title),
        usage=usage(request, reads_ranks, "cargo test --release"),
        file=file_name(reads_ranks),
        load=_indented(load, 1),
        payloads=_indented("\n".join(map(_payload, names, example.case)), 1),
        result=result,
        calls=_indented("\n".join([*lines, f"Ok({last})"]), 2),
        assertion=_indented(assertion, 1),
    )
    manifest = _MANIFEST.format(
        name=name,
        version=request.version,
        settings="" if libraries_in("cargo")[name].default_features else ", default-features = false",
    )
    if name == "llm-tokenizer":
        # With the host's settings for its network stack, cargo reuses minutes of the host's build.
        host = (files("tokfuzz.backends") / "ecosystems/cargo/host/manifest.toml").read_text()
        manifest += "\n" + "".join(host.partition("[profile.release.package]")[1:])
    cargo = ["cargo", "test", "--release", "--quiet"]
    return ReproProgram(
        {
            "repro.rs": test,
            "Cargo.toml": manifest,
            **tokenizer_files(request, reads_ranks, name == "llm-tokenizer"),
        },
        driver(request, reads_ranks, [*cargo, "--no-run"], [*cargo, "--", "--nocapture"]),
    )
