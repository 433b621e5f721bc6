import json

import pytest

from harness.advisor.traffic import SCHEMA, json_lines
from harness.aws.environment import Aws
from harness.base.processes import Tailrace


@pytest.fixture
def run(tmp_path):
    """Runs the advisor on rows, or on a file's contents. It needs no server."""
    with Tailrace(Aws()) as tailrace:

        def run(traffic, *arguments, schema=SCHEMA, code=0):
            if isinstance(traffic, list):
                traffic = json_lines(traffic)
            if schema:
                (tmp_path / "schema").write_text(schema if isinstance(schema, str) else json.dumps(schema))
                arguments += ("--schema", str(tmp_path / "schema"))
            stdin = traffic.encode() if isinstance(traffic, str) else traffic
            return tailrace.run("keys", "analyze", *arguments, stdin=stdin, code=code)

        yield run


@pytest.fixture
def analyze(run):
    return lambda traffic, *arguments, **options: json.loads(run(traffic, "--json", *arguments, **options).stdout)
