"""Settings from the environment, the fields of JSON logs, and the Kubernetes manifest."""

import json
import re
from pathlib import Path

import pytest
import yaml

from harness.aws.environment import shard_id
from harness.base.waiting import wait_for
from harness.consumer.monitoring import Endpoint
from harness.consumer.multilang import Scripted

ROOT = Path(__file__).parents[3]


def variable_for(setting):
    return "TAILRACE_" + re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", setting).upper()


def effective(tailrace, properties, *flags, **variables):
    lines = (
        tailrace.run("multilang", properties, "--print-settings", *flags, env=variables).stdout.decode().splitlines()
    )
    return dict(line.split(" = ", 1) for line in lines if " = " in line)


@pytest.fixture
def app(aws, name, table, tmp_path):
    return Scripted(tmp_path, aws.create_stream(name), table.name)


def test_every_setting_that_is_not_free_text_is_read_from_its_variable(tailrace):
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    variables = [variable_for(setting) for setting, values in rows if values != "text"]
    assert len(variables) > 40
    for variable in variables:
        assert f"{variable}: " in tailrace.run("consume", "orders", env={variable: "nonsense"}, code=2).stderr


def test_a_flag_outranks_a_variable_and_that_a_file(aws, app, tailrace):
    for data in (b"a", b"b", b"c"):
        aws.put(app.stream, data)
    (app.folder / "config").write_text("stopAfterRecords = 1\n")
    command = ["consume", app.stream, "--from", "oldest", "--config", app.folder / "config"]
    assert tailrace.run(*command, env={"TAILRACE_STOP_AFTER_RECORDS": ""}).stdout == b"a\n"
    assert tailrace.run(*command, env={"TAILRACE_STOP_AFTER_RECORDS": 2}).stdout == b"a\nb\n"
    assert tailrace.run(*command, "--count", 3, env={"TAILRACE_STOP_AFTER_RECORDS": 2}).stdout == b"a\nb\nc\n"

    properties = app.properties(maxRecords=1)
    assert effective(tailrace, properties, TAILRACE_MAX_RECORDS=2)["maxRecords"] == "2"
    assert effective(tailrace, properties, "--set=maxRecords=3", TAILRACE_MAX_RECORDS=2)["maxRecords"] == "3"


def test_a_misspelt_variable_gets_a_warning_and_one_of_kubernetes_does_not(app, tailrace):
    variables = {"TAILRACE_MAX_RECORD": 5, "TAILRACE_PORT": "tcp://10.0.0.1:80", "TAILRACE_SERVICE_HOST": "10.0.0.1"}
    log = tailrace.run("consume", app.stream, "--until-caught-up", env=variables).stderr
    assert re.findall(r"TAILRACE_\w+", log) == ["TAILRACE_MAX_RECORD"]
    assert "did you mean 'maxRecords'" in log


@pytest.mark.parametrize("flags", [[], ["--multi-stream"]], ids=["one stream", "many streams"])
def test_json_logs_have_fields(app, tailrace, flags):
    flags = ["--app", app.application, "--worker-id", "pod-1", "--until-caught-up", *flags]
    log = tailrace.run("consume", app.stream, *flags, env={"TAILRACE_LOG_FORMAT": "json"}).stderr
    lines = [json.loads(line) for line in log.splitlines()]
    assert {(line["application"], line["worker"]) for line in lines} == {(app.application, "pod-1")}
    (taken,) = (line for line in lines if "took up the lease" in line["message"])
    assert (taken["stream"], taken["shard"]) == (app.stream, shard_id(0))
    assert any("shard" not in line for line in lines)


def test_the_manifests_container_runs_passes_its_probes_and_stops_in_time(aws, app, tailrace, monkeypatch):
    documents = {each["kind"]: each for each in yaml.safe_load_all((ROOT / "examples/kubernetes.yaml").read_text())}
    pod = documents["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    ours = {"orders": app.stream, "billing": app.application, None: "pod-1"}
    variables = {each["name"]: ours.get(each.get("value"), each.get("value")) for each in container["env"]}
    address = f"0.0.0.0:{container['ports'][0]['containerPort']}"
    words = ["127.0.0.1:0" if word == address else word for word in container["command"]]
    assert "127.0.0.1:0" in words

    monkeypatch.chdir(app.folder)
    properties = app.properties(streamName=None, applicationName=None, retrievalMode=None)
    assert int(effective(tailrace, properties, **variables)["shutdownGraceMillis"]) + 10_000 < (
        pod["terminationGracePeriodSeconds"] * 1000
    )
    aws.put(app.stream, b"one")
    daemon = tailrace.start(*words[1:], env=variables)
    app.wait_for("processRecords")
    for probe in ("livenessProbe", "readinessProbe"):
        path = container[probe]["httpGet"]["path"]
        wait_for(path, lambda path=path: Endpoint(daemon).request(path)[0] == 200)
    daemon.stop()
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    (started,) = (line for line in lines if "started process" in line["message"])
    assert [started[field] for field in ("application", "worker", "stream", "shard")] == [
        app.application,
        "pod-1",
        app.stream,
        shard_id(0),
    ]
