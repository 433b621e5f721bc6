"""Third-party stand-ins for AWS. Each is a context manager that yields once its server answers on 127.0.0.1."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.aws.environment import SERVICES, Aws, client
from harness.base.waiting import wait_for

PROGRAMS = Path(sys.prefix) / "bin"
INSTALLED = Path(sys.prefix) / "servers"
NODE_MODULES = INSTALLED / "node_modules"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serve(port, command, patience=60, **variables):
    with tempfile.TemporaryDirectory(prefix="tailrace-server-") as folder, tempfile.TemporaryFile() as log:
        environment = Aws().environment(HOME=folder, **variables)
        arguments = [str(argument) for argument in command]
        process = subprocess.Popen(
            arguments, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

        def listening():
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{' '.join(arguments)} stopped (has `make servers` run?):\n{log.read().decode()}")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for(f"{' '.join(arguments)} to listen", listening, patience)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()  # None holds anything worth saving, and kinesis-local ignores SIGTERM.
            process.wait()


def kinesis_local():
    port, package = free_port(), NODE_MODULES / "kinesis-local"
    changes = ("CREATE_STREAM", "DELETE_STREAM", "SPLIT_SHARD", "MERGE_SHARDS", "UPDATE_SHARD_COUNT")
    return serve(
        port,
        [PROGRAMS / "node", "-r", Path(__file__).with_name("loopback.js"), package / "main.js"],
        KINESIS_MOCK_PLAIN_PORT=port,
        KINESIS_MOCK_TLS_PORT=free_port(),
        KINESIS_MOCK_CERT_PATH=package / "server.json",
        SHARD_LIMIT=10000,
        LOG_LEVEL="ERROR",
        **{f"{change}_DURATION": "10ms" for change in changes},
    )


def ministack():
    """For DynamoDB: the one server with atomic conditions, transactions and added indexes."""
    port = free_port()
    return serve(
        port,
        [INSTALLED / "ministack/bin/ministack"],
        BIND_HOST="127.0.0.1",
        GATEWAY_PORT=port,
        SFTP_ENABLED=0,
        IOT_MTLS_ENABLED=0,
        DOCKER_HOST="unix:///nonexistent",  # Or it would remove containers as it starts.
        LOG_LEVEL="WARNING",
    )


def dynalite():
    """The one DynamoDB whose consumed capacity follows the item's size. It has no transactions."""
    port = free_port()
    delays = [f"--{change}TableMs=10" for change in ("create", "update", "delete")]
    return serve(
        port, [PROGRAMS / "node", NODE_MODULES / "dynalite/cli.js", "--host=127.0.0.1", f"--port={port}", *delays]
    )


def minio(**variables):
    """S3 that verifies signatures."""
    port = free_port()
    return serve(
        port,
        [PROGRAMS / "minio", "server", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "data"],
        MINIO_ROOT_USER=Aws.access_key,
        MINIO_ROOT_PASSWORD=Aws.secret_key,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
        **variables,
    )


def moto(**variables):
    port = free_port()
    return serve(port, [PROGRAMS / "moto_server", "-H", "127.0.0.1", "-p", port], **variables)


@contextlib.contextmanager
def signed_moto():
    """Yields an `Aws` whose every service is a moto that verifies signatures, with the one key that it accepts."""
    with moto(INITIAL_NO_AUTH_ACTION_COUNT=3) as url:
        iam = client("iam", url, Aws.access_key, Aws.secret_key)
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        iam.create_user(UserName="tester")
        iam.put_user_policy(UserName="tester", PolicyName="all", PolicyDocument=json.dumps(policy))
        key = iam.create_access_key(UserName="tester")["AccessKey"]
        yield Aws(**dict.fromkeys(SERVICES, url), access_key=key["AccessKeyId"], secret_key=key["SecretAccessKey"])


@contextlib.contextmanager
def local_aws():
    """Yields an `Aws` with Kinesis and DynamoDB."""
    with kinesis_local() as kinesis, ministack() as dynamodb:
        yield Aws(kinesis=kinesis, dynamodb=dynamodb)
