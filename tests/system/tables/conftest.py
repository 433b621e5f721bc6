import json

import pytest

from harness.aws.proxy import Proxy
from harness.source.backlog import Playlist


@pytest.fixture
def land(tailrace, aws, name):
    """Lands a made-up stream in the table `name`, and returns the log and the rows."""

    def run(stream, *flags, code=0, through=aws):
        if not callable(stream):
            payloads = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in stream]
            stream = Playlist(payloads, per_read=1 if len(payloads) < 10 else len(payloads))
        with Proxy(stream) as kinesis:
            arguments = ["consume", "s", "--from=oldest", "--until-caught-up", f"--to=dynamodb://{name}", *flags]
            log = tailrace.run(*arguments, aws=through.but(kinesis=kinesis.url), code=code, timeout=30).stderr
        return log, aws.client("dynamodb").scan(TableName=name, ConsistentRead=True)["Items"]

    return run
