"""The files that the program writes with users' data in them are for their owner alone."""

import json
import os
import stat

import pytest

from harness.aws.environment import shard_id
from harness.fleet.java_items import java_lease


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_backup(aws, tailrace, name, table, tmp_path):
    table.create().put(java_lease(shard_id(0), aws.put(aws.create_stream(name), b"only")["SequenceNumber"]))
    backup = tmp_path / "backup.json"
    tailrace.run("checkpoints", "reset", table.name, "--stream", name, "--to", "oldest", "--yes", "--backup", backup)
    assert len(json.loads(backup.read_text())["leases"]) == 1
    assert mode_of(backup) == 0o600


@pytest.mark.parametrize("exists", [False, True], ids=["new", "overwritten"])
def test_the_page_of_hot_keys(tailrace, tmp_path, exists):
    page = tmp_path / "page.html"
    if exists:
        page.write_text("stale " * 100_000)
    rows = "".join(json.dumps({"time": 1_700_000_000_000 + row, "id": "customer-7"}) + "\n" for row in range(100))
    tailrace.run("keys", "analyze", "--key", "id", "--html", page, stdin=rows.encode())
    assert "customer-7" in page.read_text()
    assert "stale" not in page.read_text()
    assert mode_of(page) == 0o600
