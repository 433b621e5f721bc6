"""The simulator's DynamoDB and Kinesis, behind boto3."""

import contextlib
import subprocess
from types import SimpleNamespace

from botocore.awsrequest import AWSResponse

from harness.aws.environment import NOWHERE, Aws, client
from harness.base.processes import PROGRAM


@contextlib.contextmanager
def fake_client(service):
    """Yields a client whose requests go down a pipe to new, empty fakes."""
    command = [PROGRAM.with_name("serve_fakes")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as fakes:

        def answer(request, **_):
            fakes.stdin.write(request.headers["X-Amz-Target"] + b"\n" + request.body + b"\n")
            fakes.stdin.flush()
            status, body = int(fakes.stdout.readline()), fakes.stdout.readline()
            return AWSResponse(request.url, status, {}, SimpleNamespace(stream=lambda: [body]))

        unshared = client.__wrapped__(service, NOWHERE, Aws.access_key, Aws.secret_key)
        unshared.meta.events.register("before-send", answer)
        yield unshared
