"""A Query of small items through `tailrace.Table` and through boto3's: the requests, and the client's CPU time.

Each run is a new process, so its requests include any that a first call needs. The server is dynalite.
"""

import json
import statistics
import subprocess
import sys
from typing import Any

from harness.aws import servers
from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.base.processes import BUILD
from harness.tables.items import create_table

ROUNDS = 3
# The items under a partition key, and how many times it is queried.
CASES = {1: 300, 25: 200, 1000: 10}

CLIENT = """
import json, sys, time, boto3, tailrace
from boto3.dynamodb.conditions import Key
client, partition, queries = sys.argv[1], sys.argv[2], int(sys.argv[3])
table = tailrace.Table("small") if client == "tailrace" else boto3.resource("dynamodb").Table("small")
query = lambda: table.query(KeyConditionExpression=Key("pk").eq(partition))["Items"]
first, started = query(), time.process_time()
for _ in range(queries):
    assert len(query()) == int(partition)
seconds = time.process_time() - started
print(json.dumps({"seconds": seconds / queries, "items": repr([sorted(item.items()) for item in first])}))
"""


def fill(aws: Aws) -> None:
    create_table(aws, "small", {"pk": {"S": ""}, "sk": {"S": ""}})
    dynamodb = aws.client("dynamodb")
    for size in CASES:
        for number in range(size):
            item = {"pk": {"S": str(size)}, "sk": {"S": f"{number:06}"}, "total": {"N": f"{number}.5"}}
            more = {"note": {"S": "n" * 150}, "paid": {"BOOL": True}, "address": {"M": {"city": {"S": "Oslo"}}}}
            dynamodb.put_item(TableName="small", Item=item | more)


def run(proxy: Proxy, client: str, size: int) -> dict[str, Any]:
    before = len(proxy.calls)
    environment = Aws(dynamodb=proxy.url).environment(PYTHONPATH=BUILD / "python")
    command = [sys.executable, "-B", "-c", CLIENT, client, str(size), str(CASES[size])]
    result: dict[str, Any] = json.loads(subprocess.check_output(command, env=environment))
    return result | {"requests": len(proxy.calls) - before}


def main() -> int:
    met = True
    with servers.dynalite() as dynalite, Proxy(dynalite) as proxy:
        fill(Aws(dynamodb=dynalite))
        print(f"{'Items':>6}{'requests: boto3':>18}{'tailrace':>10}{'ms of CPU a Query: boto3':>28}{'tailrace':>10}")
        for size in CASES:
            rounds = [(run(proxy, "boto3", size), run(proxy, "tailrace", size)) for _ in range(ROUNDS)]
            theirs, ours = zip(*rounds, strict=True)
            requests = [max(each["requests"] for each in runs) for runs in (theirs, ours)]
            cpu = [statistics.median(each["seconds"] for each in runs) * 1000 for runs in (theirs, ours)]
            print(f"{size:>6}{requests[0]:>18}{requests[1]:>10}{cpu[0]:>28.2f}{cpu[1]:>10.2f}", flush=True)
            met &= theirs[0]["items"] == ours[0]["items"] and requests[1] <= requests[0] and cpu[1] < cpu[0]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
