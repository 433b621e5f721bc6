"""The npm package of `make package`."""

import shutil
from pathlib import Path

from harness.aws.environment import shard_id
from harness.aws.servers import NODE_MODULES
from harness.base.processes import BUILD, Process
from harness.base.user import environment_of, hidden, run_hidden, system_tool
from harness.base.waiting import wait_for
from harness.consumer.multilang import PROCESSORS, write_properties


def test_npx_runs_a_node_processor(aws, name, table, tailrace, tmp_path):
    (package,) = BUILD.glob("tailrace-*.tgz")
    application = tmp_path / "application"
    application.mkdir()
    (application / "package.json").write_text("{}")
    npm = {"HOME": tmp_path, "npm_config_offline": "true", "npm_config_update_notifier": "false"}
    run_hidden(system_tool("npm"), "install", "--prefix", application, shutil.copy(package, tmp_path), **npm)
    # What the processor needs of AWS's own package is plain JavaScript.
    shutil.copytree(Path(NODE_MODULES) / "aws-kcl", application / "node_modules/aws-kcl")
    shutil.copy(PROCESSORS / "on_aws_kcl.js", application)
    write_properties(
        application / "app.properties",
        executableName="node on_aws_kcl.js",
        streamName=aws.create_stream(name),
        applicationName=table.name,
        initialPositionInStream="TRIM_HORIZON",
        retrievalMode="POLLING",
    )
    number = aws.put(name, b"key-0 0")["SequenceNumber"]

    command = hidden("env", "--chdir", application, "npx", "tailrace", "multilang", "app.properties")
    once = ["--set", "stopWhenCaughtUp=true"]
    daemon = tailrace.adopt(Process("npx", [*command, *once], environment_of(aws, **npm)))
    assert daemon.wait() == 0
    wait_for("the checkpoint", lambda: table.checkpoint(shard_id(0)) == (number, 0))
