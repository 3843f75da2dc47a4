"""The same prompts in every format, as people and programs save them."""

import csv
import gzip
import io
import json
import pickle
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.workflows.readers import json_rows, source
from tokfuzz.workflows.readers.records import PromptFile

TEXTS = ['Say "hi", then; stop', "  two\r\n\r\nlines\n", "tab\there | é\u2028😀", "text", "=1+1"]
ROWS = [{"id": f"r{n}", "prompt": text} for n, text in enumerate(TEXTS, 1)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SECRET = "Patient Zed has gout."


def table(separator=",", header=("id", "prompt"), end="\r\n", between=()):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end)
    for row in [header, *(row.values() for row in ROWS)]:
        writer.writerows([row, *between])
    return out.getvalue()


def parquet(rows, **options):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), out, **options)
    return out.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(name, content, *args):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return PromptFile(tmp_path / name, *args)

    return save


def texts(file):
    return [record.problem or record.calls[0].payload for record in file.records()]


SAVED = {
    "plain.jsonl": JSONL,
    "requests.log": JSONL,
    "lines.json": JSONL,
    "lines.txt": JSONL,
    "no-suffix": json.dumps(ROWS),
    "blank-lines.jsonl": "\ufeff\r\n" + JSONL.replace("\n", "\r\n \r\n\ufeff"),
    "wide.jsonl": JSONL.encode("utf-16"),
    "array.jsonl": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2),
    "from-jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "from-jq.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "by-name.json": json.dumps({row["id"]: {"prompt": row["prompt"]} for row in ROWS}),
    "commas.csv": table(),
    "semicolons.CSV": "\ufeff" + table(";"),
    "tabs.tsv": table("\t", end="\n"),
    "tabs.csv": table("\t"),
    "unicode-text.txt": table("\t").encode("utf-16"),
    "hint.csv": "sep=|\r\n" + table("|"),
    "title.csv": "Prompts\r\nExported 1 May, by Kim\r\n\r\n" + table(";"),
    "padded-title.csv": "Prompt;\r\n;\r\n" + table(";"),
    "title-of-two-cells.csv": "Exported,1 May\r\n\r\n" + table(),
    "blank-rows.csv": table(between=[(), ("", "")]),
    "capitals.csv": table(header=("ID", " Prompt ")),
    "header-repeated.csv": table().replace("r3,", "\ufeffid,prompt\r\nr3,"),
    "groups.parquet": parquet(ROWS, row_group_size=2),
    "parquet.bin": parquet([{**row, "prompt": row["prompt"].encode()} for row in ROWS]),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("gzipped", [False, True])
def test_every_form_gives_the_same_records(saved, name, gzipped):
    content = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    file = saved(f"{name}.gz", gzip.compress(content)) if gzipped else saved(name, content)
    assert [record[:5] for record in file.records()] == [
        (number, row["id"], (Call("encode", row["prompt"]),), None, ()) for number, row in enumerate(ROWS, 1)
    ]
    assert file.progress == 1


def test_a_list_reads_alike_wherever_the_buffer_ends(saved, monkeypatch):
    rows = [{"prompt": "\ud800 😀" * n, "seed": 10**30, "p": 1.5e-9, "stream": False} for n in range(12)]
    for size in range(1, 50):
        monkeypatch.setattr(json_rows, "_CHUNK", size)
        assert texts(saved("p.json", json.dumps(rows))) == [row["prompt"] for row in rows]


@pytest.mark.parametrize(
    ("name", "content", "field", "expected"),
    [
        ("p.csv", 'prompt\nHi, you\nA; b\n"x\ny"\n  \n\n', None, ["Hi, you", "A; b", "x\ny", "  "]),
        ("p.csv", 'id, prompt\n1, "a, b"\n', None, ["a, b"]),
        ("p.csv", "7,Hi there.\n8,Bye.\n", "2", ["Hi there.", "Bye."]),
        ("p.csv", "prompt,prompt\na,b\n", "prompt 2", ["b"]),
        ("p.csv", 'id,log\n1,"{""q"": ""a""}"\n', "log.q", ["a"]),
        ("p.tsv", 'prompt\tlabel\n"Hi" she said\t1\n', None, ['"Hi" she said']),
        ("p.txt", '{"name": "Kim"}\n{"name": "Lee"}\n', None, ['{"name": "Kim"}\n{"name": "Lee"}\n']),
        ("p.txt", '{"prompt": "a"} gives an error', None, ['{"prompt": "a"} gives an error']),
        ("p.md", "[1] text, images\nand more", None, ["[1] text, images\nand more"]),
        ("p.json", '{"prompts": ["a", "b"]}', None, ["a", "b"]),
        (
            "p.csv",
            "prompt\na\nb\nText, please\nyes, sure\n",
            "prompt",
            ["a", "b", "Text, please", "yes, sure"],
        ),
        ("p.tsv", "1\tBe kind, brief, exact.\n2\tA, b, c\n", "2", ["Be kind, brief, exact.", "A, b, c"]),
        ("p.csv", "0,prompt\n7,a\n", None, ["a"]),
        ("p.csv", "1,Say:\ta\n2,Say:\tb\n", "2", ["Say:\ta", "Say:\tb"]),
        ("p.csv", "prompt\nGive me JSON with title, text\nb\n", None, ["Give me JSON with title, text", "b"]),
        ("p.jsonl", '{"content": "request received", "data": {"prompt": "a"}}', None, ["a"]),
        ("p.csv", "prompt,2024\na,1\n", None, ["a"]),
        ("p.csv", "prompt\nHi, you\nYes, sure\n", None, ["Hi, you", "Yes, sure"]),
        ("p.csv", "1,2\n2,b\n", "2", ["2", "b"]),
        ("p.json", '[{"role": "cook", "ask": "a"}, {"role": "vet", "ask": "b"}]', "ask", ["a", "b"]),
    ],
)
def test_less_usual_files(saved, name, content, field, expected):
    assert texts(saved(name, content, field)) == expected


def test_rows_that_are_taken_for_titles_are_mentioned(saved):
    assert "line 4 is read as the header" in saved("p.csv", SAVED["title.csv"]).note
    assert saved("p.csv", SAVED["hint.csv"]).note is None


def test_a_key_that_reads_like_a_prompt_is_no_id(saved):
    file = saved("p.json", json.dumps({SECRET: {"text": "a"}, "chats/7": {"text": "b"}}))
    assert [record.id for record in file.records()] == [None, "chats/7"]


@pytest.mark.parametrize(("others", "own_id"), [({}, None), ({"uuid": "7"}, "7")])
def test_the_field_that_holds_the_prompt_is_no_id(saved, others, own_id):
    (record,) = saved("p.jsonl", json.dumps({"id": SECRET, **others}), "id").records()
    assert (record.id, record.calls[0].text) == (own_id, SECRET)


def test_a_conversation_in_parquet_has_no_fields_of_its_neighbours(saved):
    messages = [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "1", "tool_call_id": "t"}]
    assert texts(saved("p.parquet", parquet([{"messages": messages[::-1]}]))) == [messages[::-1]]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("p.jsonl", b'"a"\n{"prompt": "SECRET\n"b"', "not valid JSON"),
        ("p.log", b'{"prompt": "a"}\n[INFO] SECRET\n{"prompt": "b"}', "not valid JSON"),
        ("p.jsonl", b'"a"\n"caf\xe9 SECRET"\n"b"', "not UTF-8"),
        ("p.jsonl", b'"a"\n' + b"[" * 100_000 + b'\n"b"', "nested too deeply"),
        ("p.jsonl", b'"a"\n// SECRET\n"b"', "remove the comment"),
        ("p.csv", b"id,prompt\n1,a\nTotal\n3,b", "its prompt is missing"),
        ("p.json", b'["a", null, "b"]', "must be a string or an object, not null"),
        ("p.csv", b"prompt,n\na,1\nHi, SECRET,2\nb,3", "3 cells, but the table has 2"),
        ("p.csv", b'prompt,n\na,1\n"Hi" SECRET,2\nb,3', "quote"),
        ("p.csv", b"prompt,n\na,1\ncaf\xe9,2\nb,3", "not UTF-8"),
    ],
    ids=range(10),
)
def test_a_bad_record_is_named_and_the_others_are_read(saved, name, content, problem):
    first, bad, last = texts(saved(name, content))
    assert (first, last) == ("a", "b") and problem in bad and "SECRET" not in bad


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl.gz", gzip.compress("".join(f'"{n}"\n' for n in range(9000)).encode())[:-900]),
        ("p.json", '["0", {"prompt": '),
        ("p.json", '["0", "1"'),
        ("p.csv", 'prompt,n\n0,1\n"b,2\nc,3\n'),
        ("p.csv", "id,prompt\n1,0\nPrompt,ID\nb,2\n"),
    ],
    ids=range(5),
)
def test_damage_that_ends_the_reading_is_a_last_record(saved, name, content):
    first, *_, last = texts(saved(name, content))
    assert first == "0" and last.endswith("the rest of the file was not read")


@pytest.mark.parametrize(
    ("name", "content", "field", "message"),
    [
        ("p.csv", f"question;answer\n{SECRET};b\n", None, "Choose one of question, answer with --field"),
        ("p.csv", f"id;Frage\n1;{SECRET}\n", None, "Choose one of id, Frage with --field"),
        ("p.csv", f"{SECRET},text\nb,c\n", "prompt", "no column is named prompt"),
        ("p.csv", f"1,{SECRET}\n2,text\n3,b\n", None, "as in --field 1"),
        ("p.log", f'started\n{{"a": {{"q": "{SECRET}"}}, "b": "x"}}\n' + '{"c": "y"}\n', None, "a.q, b with"),
        ("p.jsonl", f'{{"{SECRET}": "yes", "b": "x"}}', None, "Choose one of (a long name), b"),
        ("p.jsonl", f'{{"messages": "{SECRET}"}}', None, "messages must be a list of messages"),
        ("p.jsonl", f'{{"messages": ["{SECRET}"]}}', None, "messages[0] must be an object"),
        ("p.jsonl", f'{{"calls": [{{"op": "{SECRET}"}}]}}', None, "op is unknown"),
        ("p.jsonl", '{"body": {"prompt": "a"}}', "text", "no field text. Choose one of body.prompt"),
        ("p.jsonl", '{"input": [[1, 2]]}', None, "token ids"),
        ("p.parquet", parquet([{"q": SECRET, "a": "b"}]), None, "Choose one of q, a with --field"),
        ("p.parquet", parquet(ROWS)[:-9], None, "damaged"),
        ("p.xlsx", b"PK\x03\x04", None, "save the sheet as CSV"),
        ("p.csv", "prompt\n\n", None, "holds no prompts"),
        ("p.csv", "message\n" + f"{SECRET}\n" * 5 + "Question\nb\n", None, "Choose one of message with"),
        ("p.csv", f"id,message\n1,{SECRET}\n\n2,text\n3,b\n", None, "Choose one of id, message with"),
        (
            "p.csv",
            f'who,message\nKim,{SECRET}\n"a\nb",text\nLee,b\n',
            None,
            "Choose one of who, message with",
        ),
        ("p.json", f'[{{"role": "cook", "ask": "{SECRET}"}}]', None, "Choose one of role, ask with"),
        ("p.jsonl", f'{{"messages": [{{"role": "user", "parts": ["{SECRET}"]}}]}}', None, "has no content"),
        ("p.csv", f"n,conversation\n1,\"[{{'role': '{SECRET}'}}]\"\n", None, "not valid JSON"),
        ("p.jsonl", f'{{"op": "encode", "text": "a", "{SECRET}": 1}}', None, "is not a field of encode"),
        ("p.csv", f"Prompts\nid,message\n1,{SECRET}\n", None, "line 1 or line 2 may be the header"),
        ("p.csv", f"Prompts\nid,prompt\n1,{SECRET}\nTotal: 1\n", None, "line 1 or line 2 may be the header"),
        ("p.csv", f"1,text,{SECRET}\n2,text,b\n", None, "as in --field 1"),
        ("p.csv", "患者张三患有痛风需要治疗,1\n", None, "Name the column with --field"),
        ("p.csv", "编号,用户输入\n1,a\n", None, "Choose one of 编号, 用户输入 with"),
        ("p.jsonl", '{"question": "a", "answers": {"text": ["b"]}}', None, "question, answers.text with"),
        (
            "p.jsonl",
            '{"messages": [{"role": "user", "content": "", "parts": ["a"]}]}',
            None,
            "has no content",
        ),
        ("p.csv", "prompt\na\nb\nText, please\nyes, sure\n", None, "line 1 or line 4 may be the header"),
    ],
    ids=range(30),
)
def test_a_file_without_a_readable_record_is_refused_without_quoting_it(saved, name, content, field, message):
    with pytest.raises(TokfuzzError) as error:
        saved(name, content, field)
    assert message in str(error.value) and "Zed" not in str(error.value)


@pytest.mark.parametrize(("name", "opening"), [("p.jsonl", '"'), ("p.json", '["'), ("p.txt", "")])
def test_a_record_past_the_limit_is_refused(saved, monkeypatch, name, opening):
    for module in (source, json_rows):
        monkeypatch.setattr(module, "MAX_RECORD", 1000)
    with pytest.raises(TokfuzzError, match="larger than the limit"):
        saved(name, gzip.compress((opening + "a" * 5000).encode()))


def test_batches_can_be_parsed_in_another_process(saved):
    file = saved("p.jsonl", JSONL + "{\n")
    batches = pickle.loads(pickle.dumps(list(file.batches(max_records=2))))
    assert [(batch.first, len(batch)) for batch in batches] == [(1, 2), (3, 2), (5, 2)]
    assert [record for batch in batches for record in batch.records()] == list(file.records())


@pytest.mark.parametrize("name", ["p.jsonl", "p.json", "p.csv"])
def test_memory_does_not_grow_with_the_file(saved, name):
    item, count = json.dumps("word " * 4000), 800
    content = f"[{','.join([item] * count)}]" if name == "p.json" else '"prompt"\n' + f"{item}\n" * count
    file = saved(name, content)
    tracemalloc.start()
    try:
        assert sum(1 for _ in file.records()) >= count
        assert tracemalloc.get_traced_memory()[1] < len(content) / 3
    finally:
        tracemalloc.stop()
