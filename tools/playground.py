"""Opens a shell in which `tailrace` reaches local stand-ins for Kinesis, DynamoDB and S3, and nothing else."""

import os
import signal
import subprocess
import sys

from harness.aws import servers
from harness.base.processes import PROGRAM
from harness.fleet.table import LeaseTable

TABLE = "orders"
BUCKET = "big-orders"


def main() -> int:
    with servers.local_aws() as local:
        aws = local.but(s3=local.dynamodb, cloudwatch=local.dynamodb)
        aws.client("s3").create_bucket(Bucket=BUCKET)
        LeaseTable(aws, TABLE).create(key="id")
        print("Kinesis, DynamoDB and S3 are on 127.0.0.1 until you type exit.", file=sys.stderr)
        print(f"There is a table '{TABLE}', keyed by 'id', and a bucket '{BUCKET}'.", file=sys.stderr)
        path = f"{PROGRAM.parent}:{os.environ['PATH']}"
        environment = aws.environment(PATH=path, TERM=os.environ.get("TERM"), PS1="playground$ ")
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell's commands.
        # A start-up file could bring real keys and endpoints back.
        return subprocess.run(["bash", "--norc"], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
