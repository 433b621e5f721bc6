"""`tailrace doctor` under IAM, with a watch on everything that it sends."""

import contextlib
import json

from harness.aws.iam import Iam
from harness.aws.proxy import Reply
from harness.aws.strict import Strict

READS = ("Describe", "List", "Get", "Scan", "Query", "GET", "HEAD")


def may_change_something(call):
    """Judges the request alone, so it does not matter what happened to be stored."""
    if call.operation.startswith(READS) or b"Action=GetCallerIdentity" in call.body:
        return False
    if call.operation in ("PUT", "DELETE"):
        return "tailrace-doctor-" not in call.path or "uploadId=" not in call.path
    request = call.json
    if call.operation in ("PutItem", "UpdateItem", "DeleteItem"):
        return request.get("ConditionExpression") != "attribute_exists(#doctor) AND attribute_not_exists(#doctor)"
    if call.operation == "TransactWriteItems":
        return any(step.keys() != {"ConditionCheck"} for step in request["TransactItems"])
    if call.operation == "DeregisterStreamConsumer":
        return not request.get("ConsumerName", "").startswith("tailrace-temporary-doctor-")
    return call.operation != "PutMetricData" or request["MetricData"] != []


def take_metrics(call):
    """CloudWatch, as far as a worker can tell."""
    return Reply.of({}) if call.json["MetricData"] else Reply.of({"__type": "MissingParameter"}, 400)


class Account(contextlib.ExitStack):
    """A strict server under IAM, in which nothing stays CREATING for long."""

    def __init__(self, tailrace, aws):
        super().__init__()
        quick = {f"{kind}_creation_seconds": 0.1 for kind in ("consumer", "table", "index")}
        self.tailrace = tailrace
        self.strict = self.enter_context(Strict(aws, **quick))
        self.strict.cloudwatch.forward = lambda call: self.strict.authorize("cloudwatch", call) or take_metrics(call)
        self.iam = Iam(self.strict)
        self.aws = self.strict.aws

    def run_doctor(self, *arguments, **options):
        """Fails if it sends a call that could change anything."""
        proxies = [getattr(self.strict, each) for each in ("kinesis", "dynamodb", "s3", "sts", "cloudwatch")]
        for proxy in proxies:
            proxy.calls.clear()
        result = self.tailrace.run("doctor", *arguments, **{"aws": self.aws} | options)
        assert [call for proxy in proxies for call in proxy.calls if may_change_something(call)] == []
        return result

    def report(self, *arguments, **options):
        return json.loads(self.run_doctor(*arguments, "--json", **options).stdout)

    def policy(self, *arguments, **options):
        return json.loads(self.run_doctor(*arguments, "--policy", **options).stdout)


def with_outcome(report, outcome):
    return {(each["action"], each["resource"]) for each in report["permissions"] if each["outcome"] == outcome}
