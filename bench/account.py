"""Measures `tailrace apps` at default settings, on 200 applications among 300 other tables.

Exits with 1 if it takes a minute.
"""

import json
import sys
import time

from harness.aws import servers
from harness.base.processes import Tailrace
from harness.fleet.account import make_large_account

LIMIT_SECONDS = 60


def main() -> int:
    with servers.local_aws() as aws, Tailrace(aws) as tailrace:
        names = make_large_account(tailrace)
        began = time.monotonic()
        status = json.loads(tailrace.run("apps", "--json", timeout=600).stdout)
        seconds = time.monotonic() - began
    if [app["name"] for app in status["applications"]] != sorted(names):
        sys.exit("`apps` did not list every application")
    print(f"`apps` listed {len(names)} applications, in {status['tables']} tables, in {seconds:.1f} s")
    return 0 if seconds < LIMIT_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
