"""The source of the helper functions that `repro.py` may need. A script gets only those that it uses."""

COULD_NOT_RUN = """\
# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))"""

SHOWN = 200
"""A script prints at most this many characters of an outcome."""

HELPERS = {
    "Failed": '''\
class Failed(str):
    """Stands in for the result of a call that gave none."""''',
    "attempt": """\
def attempt(call):
    try:
        return call()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is not an Exception
        ordinary = isinstance(error, Exception) and repr(error) != "MemoryError()"
        return Failed(f"{'raised' if ordinary else 'crashed with'} {type(error).__name__}: {error}")""",
    "in_child": '''\
def in_child(call, seconds):
    """Makes the call in another process, which may hang or die."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: theirs.send(attempt(call)))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else Failed(f"gave no answer in {seconds} s")
    except EOFError:
        child.join()
        return Failed(f"crashed the process, with exit code {child.exitcode}")
    finally:
        child.kill()''',
    "drive": '''\
def drive(files, build, command, seconds, **variables):
    """Builds and runs a temporary copy of the program beside this script. It prints "loaded", then its result."""
    with tempfile.TemporaryDirectory() as copy:
        for name in files:
            shutil.copy(Path(__file__).with_name(name), copy)
        subprocess.run(build, cwd=copy, stdout=sys.stderr, check=True)
        environment = os.environ | variables
        try:
            done = subprocess.run(command, cwd=copy, env=environment, stdout=subprocess.PIPE, timeout=seconds)
            output, failure = done.stdout, f"crashed, with exit code {done.returncode}"
        except subprocess.TimeoutExpired as late:
            output, failure = late.stdout or b"", f"gave no answer in {seconds} s"
    if b"loaded\\n" not in output:
        raise RuntimeError(f"{command[0]} could not load the tokenizer")
    if error := re.search(rb"^error: (.*)", output, re.MULTILINE):
        return Failed(f"raised {error[1].decode()}")
    result = re.search(rb"^result: (.*)", output, re.MULTILINE)
    return json.loads(result[1]) if result else Failed(failure)''',
    "cpu_seconds": '''\
def cpu_seconds(call, text):
    """The shortest of three timings. Each uses a slightly shorter text, so that no cache can help."""
    times = []
    for cut in (1, 2, 3):
        start = time.process_time()
        call(text[:-cut])
        times.append(time.process_time() - start)
    return min(times)''',
}

FIRST_DIFFERENCE = """\
if bug and not isinstance(actual, Failed):
    at = next((i for i, (e, a) in enumerate(zip(expected, actual)) if e != a), min(len(expected), len(actual)))
    print(f"from index {at}: expected {expected[at : at + 8]!a:.200}, actual {actual[at : at + 8]!a:.200}")"""

_STANDARD_MODULES = (
    "argparse base64 inspect json multiprocessing os pkgutil re resource runpy shlex shutil signal "
    "subprocess sys tempfile time timeit"
)

THERE = "The bug is there."
ENDING = f"""\
print("{THERE}" if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)"""

MODULES = {name: f"import {name}" for name in sorted(_STANDARD_MODULES.split())} | {
    "ThreadPoolExecutor": "from concurrent.futures import ThreadPoolExecutor",
    "Path": "from pathlib import Path",
}
"""The import statement that a script gets for each of these names, if it uses the name."""
