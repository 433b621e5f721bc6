"""One ItemStore that many threads share, through the public headers. drive_item_store.cpp has the other half."""

import subprocess
import threading
import time

import pytest

from harness.aws.proxy import Proxy
from harness.base.processes import PROGRAM, SANITIZED
from harness.tables.items import Store

CALLERS = 16


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url), name).create()


def drive(scenario, store, aws=None):
    command = [PROGRAM.with_name("drive_item_store"), scenario, store.name]
    result = subprocess.run(command, env=(aws or store.aws).environment(), capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return {name: int(value) for name, value in map(str.split, result.stdout.splitlines())}


def test_calls_run_side_by_side_on_few_threads_and_are_counted_together(store):
    everyone = threading.Barrier(CALLERS, timeout=15)

    def wait_for_the_others(call, forward):
        everyone.wait()
        return forward(call)

    with Proxy(store.aws.dynamodb) as proxy:
        proxy.inject(wait_for_the_others, "PutItem", "GetItem")
        printed = drive("side_by_side", store, store.aws.but(dynamodb=proxy.url))
    assert not everyone.broken
    assert printed["requests"] == len(proxy.calls) == 2 * CALLERS
    assert printed["threads"] <= 2 + SANITIZED


def test_threads_share_the_pace_of_a_partition(store):
    arrivals = []

    def note_chunk(call, forward):
        if "_tailrace_data" in call.json["Item"]:
            arrivals.append(time.monotonic())
        return forward(call)

    with Proxy(store.aws.dynamodb) as proxy:
        proxy.inject(note_chunk, "PutItem")
        started = time.monotonic()
        drive("one_partition", store, store.aws.but(dynamodb=proxy.url))
    # Seven chunks of at least 232 units come before the last, at 900 a second. Paced apart, only one would.
    assert len(arrivals) == 8
    assert max(arrivals) - started > 7 * 232 / 900


def test_callbacks_run_on_their_own_thread_and_hold_up_no_other(store):
    drive("callbacks", store)


def test_the_destructor_lets_a_running_write_finish(store):
    drive("destruction", store)
    assert [row["sk"] for row in store.rows()] == [{"S": "1"}]


def test_a_packed_item_that_was_read_can_be_written_again(store):
    drive("packed_copy", store)
