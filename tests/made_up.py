"""Made-up findings and reports, for testing what shows them. They are not about any real library."""

from dataclasses import replace

from tokfuzz.model.case import Call
from tokfuzz.model.finding import Explanation, Finding, Harm, TokenizerRef
from tokfuzz.model.outcome import Failure
from tokfuzz.model.report import Account, BackendReport, Report, Sample, Tally
from tokfuzz.model.results import pack
from tokfuzz.store.campaigns import CampaignLog
from tokfuzz.store.findings import FindingStore

HOSTILE = "</script><b x='1'>]]>`\"[red]{{7*7}}\x1b[2J\x9b\x00\r\u202e\uffff\udc80"
SPELLED = "</script><b x='1'>]]>`\"[red]{{7*7}}\\x1b[2J\\x9b\\x00\\r\\u202e\\uffff\\udc80"
RAW = frozenset("\x1b\x9b\x00\r\u202e\uffff\udc80\ud800")
TOKENIZER = TokenizerRef("/home/someone/model", "made-up", "ab" * 32, "json", {})

FINDING = Finding(
    id="3fa9c1",
    backend="./mine.py",
    library="./mine.py",
    reference="./oracle.py",
    check="reference",
    kind="ids",
    title='./mine.py: ids differ for "secret\\r\\n"',
    tokenizer=TOKENIZER,
    case=(Call("encode", "secret\r\n"),),
    original=(),
    expected=pack([7001, 7002]),
    actual=pack([7001, 7003, 7004]),
    versions={"./mine.py": "1.0", "./oracle.py": "2.0"},
    tokens={7001: "secret", 7002: "\r\n", 7003: "\r", 7004: "\n"},
    explanation=Explanation(
        stage="split",
        symptom="The same text is split elsewhere.",
        boundary="It needs the whole secret.",
        varies=('In place of "secret": any word.', "Only encode differs."),
    ),
    cpus=2,
    seed=1,
    found_by="hypothesis/whitespace",
    first_seen_s=0.8,
    hits=1234,
)

REPORT = Report(
    tokenizer=TOKENIZER,
    seed=1,
    cases=50_000,
    seconds=20.0,
    backends=(
        BackendReport("./oracle.py", "2.0", True, ("encode", "decode", "chat", "encode_batch")),
        BackendReport(
            "./mine.py",
            "1.0",
            operations=("encode", "decode", "chat"),
            tallies={"encode": Tally(40_000, 1234), "decode": Tally(agreed=8000, policy=3)},
            account=Account(1237, 1232, 3, 2),
            not_compared={"skip_special_tokens": 40},
        ),
        BackendReport("./broken.py", problem="could not load: no such file"),
    ),
    findings=(FINDING,),
    policies={"unknown ids": 3},
    covered=("every id decodes alike",),
    timeline=(Sample(0.5, 900, 40, 0), Sample(1.0, 2000, 90, 1), Sample(20.0, 50_000, 130, 1)),
    corpus=77,
    pending=2,
    stopped_by="time",
)


def hostile_findings():
    """A finding of each kind of outcome. Every field holds text that a terminal, browser or XML parser would act on."""
    text = HOSTILE + " \ud800"
    base = replace(
        FINDING,
        title=text,
        backend=HOSTILE,
        tokenizer=replace(TOKENIZER, name=HOSTILE),
        case=(Call("encode", text),),
        tokens={7001: HOSTILE, 7002: "\udce2\udc80", 7003: "   ", 7004: "\u200b"},
        explanation=Explanation(Harm.TEXT_LOST_OR_CHANGED, text, text, text, (text,), text),
    )
    shapes = [
        {},
        {"kind": "error", "actual": Failure("error", text)},
        {"kind": "crash", "check": "survives", "expected": None, "actual": Failure("crash", text)},
        {"kind": "text", "case": (Call("decode", [7001]),), "expected": text, "actual": f"a{text}\ufffd"},
        {"case": (Call("chat", [{"role": "user", "content": text}], {"tools": [{"name": text}]}),)},
        {"check": "cold", "case": (Call("encode", "a   b\u00a0\u200d"), Call("encode", text))},
        {"kind": "count", "actual": 9},
        {
            "case": (Call("encode_offsets", text),),
            "expected": pack([0, 1, 1, 3]),
            "actual": pack([0, 1, 2, 3]),
        },
    ]
    return [replace(base, id=f"bad00{number}", **shape) for number, shape in enumerate(shapes)]


def fill(folder, findings, report=REPORT, *, finished=True, last_new=0.0):
    with FindingStore(folder, write=True) as store:
        for finding in findings:
            store.update(finding)
        log = CampaignLog(store.database)
        log.begin(report.tokenizer.digest, report, 60.0)
        log.save(report, last_new, {}, finished=finished)
    return folder
