"""The Python package as it was built, in the tests' own process and in scripts."""

import itertools
import os
import sys
import textwrap

import pytest

from harness.base.processes import BUILD, Process

sys.path.insert(0, str(BUILD / "python"))

# `make test-python` sets these for a sanitizer.
SANITIZER_VARIABLES = {name: os.environ.get(name) for name in ("LD_PRELOAD", "ASAN_OPTIONS", "TSAN_OPTIONS")}


@pytest.fixture
def use_aws(monkeypatch):
    """Gives this process the environment that a child would get."""

    def use(aws, **changes):
        for variable in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(variable)
        for variable, value in aws.environment(**changes).items():
            monkeypatch.setenv(variable, value)

    return use


@pytest.fixture(autouse=True)
def on_loopback(aws, use_aws):
    use_aws(aws)


@pytest.fixture
def stream(aws, name):
    return aws.create_stream(name)


@pytest.fixture
def put(aws, stream):
    """Writes each text as a record, and returns the checkpoint that would follow each."""
    return lambda *texts: [(aws.put(stream, text.encode())["SequenceNumber"], 0) for text in texts]


@pytest.fixture
def consumer(stream, table):
    """Makes workers of the test's application, and closes them afterwards."""
    from tailrace import Consumer

    made = []

    def make(**keywords):
        quick = {"idle_time_between_reads_in_millis": 200, "task_backoff_time_millis": 20}
        made.append(Consumer(stream, table.name, **quick | keywords))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def python(aws, tailrace):
    def start(*arguments, aws=aws):
        environment = aws.environment(PYTHONPATH=BUILD / "python", **SANITIZER_VARIABLES)
        command = [sys.executable, "-B", "-u", "-X", "faulthandler", *arguments]
        return tailrace.adopt(Process("python", command, environment))

    return start


@pytest.fixture
def script(python, stream, table, tmp_path):
    """Starts a script in which `make(...)` gives a worker of the test's application."""
    numbers = itertools.count()

    def start(source):
        head = f"import functools, tailrace\nmake = functools.partial(tailrace.Consumer, {stream!r}, {table.name!r})\n"
        path = tmp_path / f"script_{next(numbers)}.py"
        path.write_text(head + textwrap.dedent(source))
        return python(path)

    return start
