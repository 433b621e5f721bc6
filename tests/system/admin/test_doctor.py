"""`tailrace doctor`: what it shows, the problems that it finds, and the policies that it prints.

test_least_policy.py runs the jobs under those policies.
"""

import email.utils
import json
import time
from pathlib import Path

import pytest
from moto.iam.policy_validation import IAMPolicyDocumentValidator

from harness.admin.doctor import Account, with_outcome
from harness.aws.environment import NOWHERE, REGION, Aws, shard_id
from harness.aws.iam import ACCOUNT, ALLOW_ALL, CALLER, NO_POLICY, Key, Request, allows, arn, grants
from harness.aws.proxy import Reply, blackhole, refuse
from harness.aws.strict.calls import edited
from harness.base.processes import set_flags
from harness.fleet.application import THREE_TABLES
from harness.fleet.java_items import java_lease
from harness.fleet.table import LeaseTable
from harness.tables.items import create_table

ROOT = Path(__file__).parents[3]


@pytest.fixture
def account(tailrace, aws, minio_url):
    with Account(tailrace, aws.but(s3=minio_url)) as each:
        yield each


@pytest.fixture
def stream(aws, name):
    aws.create_stream(name, shards=2)
    aws.put(name, b"record")
    return name


def problems(report):
    assert all(problem["remedy"] for problem in report["problems"])
    return [f"{problem['cause']}; {problem['remedy']}" for problem in report["problems"]]


def describe_stream_with(account, **members):
    def fault(call, forward):
        return edited(forward(call), lambda document: document["StreamDescriptionSummary"].update(members))

    account.strict.kinesis.inject(fault, "DescribeStreamSummary")


def test_the_permissions_page_is_the_programs(tailrace):
    assert (ROOT / "docs/permissions.md").read_bytes() == tailrace.run("permissions").stdout, "run `make docs`"


def test_a_healthy_application_is_shown_and_left_as_it_is(tailrace, account, stream, table):
    tailrace.run("consume", stream, "--app", table.name, "--until-caught-up")
    before = table.items()
    text = account.run_doctor(stream, "--app", table.name).stdout.decode()
    for fact in (
        f"Identity      {CALLER}\n              from ",
        f"Region        {REGION}",
        f"Kinesis     {account.aws.kinesis}\n",
        f"DynamoDB    {account.aws.dynamodb}\n",
        f"Stream        {stream}: active, provisioned, 2 open shards",
        "keeps records for 24 hours, and places them by key",
        "0 of 20 fan-out consumers",
        "Layout        one table\n",
        f"{table.name}: active, on-demand\n              2 leases; its index of owners is active",
        "allowed    dynamodb:DescribeTable, Scan, GetItem, PutItem, UpdateItem, DeleteItem\n",
    ):
        assert fact in text
    assert text.endswith("\nNo problem found.\n")
    assert table.items() == before


def test_the_json_has_the_modes_and_the_capacity(aws, account, stream, table):
    aws.client("dynamodb").create_table(
        TableName=table.name,
        AttributeDefinitions=[{"AttributeName": "leaseKey", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
        ProvisionedThroughput={"ReadCapacityUnits": 10, "WriteCapacityUnits": 7},
    )
    LeaseTable(aws, f"{table.name}-CoordinatorState", "key").create()
    modes = {"StreamModeDetails": {"StreamMode": "ON_DEMAND"}, "RecordDistributionStrategy": "AUTO"}
    describe_stream_with(account, RetentionPeriodHours=168, **modes)
    report = account.report(stream, "--app", table.name)

    assert (report["identity"]["arn"], report["identity"]["account"]) == (CALLER, ACCOUNT)
    assert report["endpoints"] == {each: getattr(account.aws, each) for each in ("sts", "kinesis", "dynamodb")}
    (described,) = report["streams"]
    assert (described["mode"], described["placesByKey"], described["retentionHours"]) == ("ON_DEMAND", False, 168)
    assert report["layout"] == "three"
    leases, coordinator, metrics = report["tables"]
    assert (leases["billingMode"], leases["readUnits"], leases["writeUnits"]) == ("PROVISIONED", 10, 7)
    assert (coordinator["billingMode"], metrics["exists"]) == ("PAY_PER_REQUEST", False)
    assert ("dynamodb:CreateTable", arn("dynamodb", f"table/{metrics['name']}")) in with_outcome(report, "untried")


def test_it_works_with_a_server_that_verifies_signatures_and_prints_no_secret(tailrace, signed_moto, name):
    signed_moto.create_stream(name)
    flags = [name, "--app", name, "--set=metricsLevel=SUMMARY"]
    report = json.loads(tailrace.run("doctor", *flags, "--json", aws=signed_moto).stdout)
    assert report["identity"]["arn"] == signed_moto.client("sts").get_caller_identity()["Arn"]
    assert name not in signed_moto.client("dynamodb").list_tables()["TableNames"]

    wrong = signed_moto.but(secret_key="not-the-secret", kinesis=signed_moto.kinesis.replace("//", "//me:hunter2@"))
    result = tailrace.run("doctor", *flags, aws=wrong, env={"AWS_SESSION_TOKEN": "the-session-token"}, code=3)
    text = result.stdout.decode() + result.stderr
    assert "\n1 problem\n" in text
    assert "check that the AWS credentials are right" in text
    assert not [secret for secret in ("not-the-secret", "hunter2", "the-session-token") if secret in text]


def test_one_run_shows_every_problem(aws, account, name, table, tmp_path):
    table.create(key="id")
    flags = [f"--to=dynamodb://{name}-gone", f"--bucket={name}", f"--dead-letters={tmp_path}/no/file"]
    denial = {"Effect": "Deny", "Action": "dynamodb:PutItem", "Resource": arn("dynamodb", f"table/{table.name}")}
    account.iam.policy = ALLOW_ALL | {"Statement": [*ALLOW_ALL["Statement"], denial]}
    found = problems(account.report(name, "--app", table.name, *flags, code=3))
    expected = [
        f"stream '{name}' does not exist in {REGION}",
        f"table '{table.name}' is not one of KCL's",
        f"table '{name}-gone' does not exist",
        "/no/file': No such file or directory",
        "with an explicit deny in an identity-based policy; take that Deny out",
        f"bucket '{name}' does not exist",
    ]
    assert len(found) == len(expected), found
    assert [text for text in expected if not any(text in problem for problem in found)] == []
    assert list(tmp_path.iterdir()) == []


def test_a_silent_endpoint_is_waited_for_once_and_hides_nothing_else(account, stream, table):
    account.strict.dynamodb.inject(blackhole)
    report = account.report(stream, "--app", table.name, code=3)
    (problem,) = problems(report)
    assert f"DynamoDB at {account.aws.dynamodb} gave no answer within 8 s" in problem
    assert len(account.strict.dynamodb.calls) == 1
    assert {action.split(":")[0] for action, _ in with_outcome(report, "allowed")} == {"kinesis"}
    assert with_outcome(report, "denied") == set()


def test_a_proxys_refusal_is_not_blamed_on_iam(account, stream):
    account.strict.kinesis.inject(lambda call, forward: Reply(b"<html>Blocked</html>", 403, {}))
    report = account.report(stream, code=3)
    (problem,) = problems(report)
    assert "proxy" in problem
    assert with_outcome(report, "denied") == set()


def test_a_job_needs_no_sts(account, stream):
    report = account.report(stream, aws=account.aws.but(sts=NOWHERE))
    assert (report["identity"]["arn"], report["identity"]["account"]) == (None, ACCOUNT)
    assert "cannot reach STS" in report["notes"][0]


def test_without_credentials_nothing_is_sent(account, stream):
    report = account.report(stream, env={"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, code=3)
    (problem,) = problems(report)
    assert "no AWS credentials" in problem
    assert report["endpoints"]["kinesis"] == account.aws.kinesis
    assert account.strict.kinesis.calls == account.strict.sts.calls == []


@pytest.mark.parametrize(("behind", "code"), [(-100, 0), (900, 3)])
def test_the_clock_is_compared_with_the_services(account, stream, behind, code):
    def with_date(call, forward):
        reply = forward(call)
        reply.headers = reply.headers | {"date": email.utils.formatdate(time.time() + behind, usegmt=True)}
        return reply

    account.strict.kinesis.inject(with_date)
    report = account.report(stream, code=code)
    assert abs(report["clockOffsetMillis"] / 1000 + behind) < 20
    assert ["s behind AWS's" in problem for problem in problems(report)] == [True] * (code == 3)


def test_a_table_that_a_worker_would_refuse_is_a_problem(tailrace, aws, account, stream, table):
    tailrace.run("consume", stream, "--app", table.name, "--until-caught-up")
    other = aws.create_stream(f"{stream}-other")
    older = LeaseTable(aws, f"{table.name}-2x").create()
    older.put(java_lease(shard_id(0), leaseOwner="java"))
    many = LeaseTable(aws, f"{table.name}-many").create()
    many.put(java_lease(f"{ACCOUNT}:{stream}:1:{shard_id(0)}"))
    for arguments, expected in (
        ([stream, "--app", many.name], "is in KCL's multi-stream format"),
        ([other, "--app", table.name], f"belongs to another stream, {arn('kinesis', f'stream/{stream}')}"),
        ([stream, other, "--app", table.name], "is in the format for a single stream"),
        ([stream, "--app", older.name], "belongs to a KCL 2.x application"),
    ):
        (problem,) = problems(account.report(*arguments, code=3))
        assert expected in problem
        assert expected in tailrace.run("consume", *arguments, code=1).stderr


def test_wrong_table_names_are_a_problem(tailrace, account, stream, table):
    tailrace.run("consume", stream, "--app", table.name, "--until-caught-up", *set_flags(THREE_TABLES))
    (problem,) = problems(
        account.report(stream, "--app", table.name, "--set=coordinatorStateTableName=misspelt", code=3)
    )
    assert f"correct coordinatorStateTableName to '{table.name}-CoordinatorState'" in problem


def test_the_limit_of_consumers_matters_until_ours_is_registered(aws, account, stream):
    describe_stream_with(account, ConsumerCount=20)
    (problem,) = problems(account.report(stream, "--app", stream, "--fan-out", code=3))
    assert "has 20 fan-out consumers, which is the limit" in problem
    aws.client("kinesis").register_stream_consumer(StreamARN=arn("kinesis", f"stream/{stream}"), ConsumerName=stream)
    report = account.report(stream, "--app", stream, "--fan-out")
    assert ("kinesis:SubscribeToShard", arn("kinesis", f"stream/{stream}/consumer/{stream}:*")) in with_outcome(
        report, "untried"
    )


def test_a_disabled_key_is_a_problem(account, stream):
    account.strict.kinesis.inject(refuse("KMSDisabledException"), "GetRecords")
    (problem,) = problems(account.report(stream, code=3))
    assert "KMSDisabledException" in problem


def test_another_accounts_stream_needs_a_shared_consumer_and_key(account):
    stream = f"arn:aws:kinesis:{REGION}:111111111111:stream/theirs"
    consumer = f"{stream}/consumer/shared:1700000000"
    summary = {"StreamARN": stream, "StreamStatus": "ACTIVE", "StreamCreationTimestamp": 1, "EncryptionType": "KMS"}
    described = Reply.of({"StreamDescriptionSummary": summary | {"KeyId": "alias/aws/kinesis"}})
    account.strict.kinesis.inject(lambda call, forward: described, "DescribeStreamSummary")
    account.strict.kinesis.inject(refuse("AccessDeniedException"))
    registering, key, *denials = problems(account.report(stream, "--fan-out", code=3))
    assert "set fanoutConfig.consumerArn" in registering
    assert "encrypted with aws/kinesis" in key
    assert "and in the owner's resource policy" in denials[0]

    result = account.run_doctor(stream, "--fan-out", f"--set=fanoutConfig.consumerArn={consumer}", "--policy")
    assert set(grants(json.loads(result.stdout))) == {
        ("kinesis:DescribeStreamSummary", stream),
        ("kinesis:ListShards", stream),
        ("kinesis:SubscribeToShard", consumer),
    }
    assert "belongs to account 111111111111" in result.stderr


def test_someone_without_permissions_gets_a_policy_that_works(tailrace, account, stream, table):
    account.iam.policy = NO_POLICY
    flags = [stream, "--app", table.name, "--fan-out"]
    result = account.run_doctor(*flags, "--policy")
    assert f"Assumed that table '{table.name}' may need creating" in result.stderr
    assert "Assumed that the application has one table" in result.stderr
    account.iam.policy = first = json.loads(result.stdout)
    tailrace.run("consume", *flags, "--until-caught-up", aws=account.aws)

    result = account.run_doctor(*flags, "--policy")
    assert result.stderr == ""
    assert set(grants(json.loads(result.stdout))) < set(grants(first))
    assert "Create" not in result.stdout.decode()


@pytest.mark.parametrize(
    ("region", "partition"),
    [
        ("cn-north-1", "aws-cn"),
        ("us-gov-west-1", "aws-us-gov"),
        ("eusc-de-east-1", "aws-eusc"),
        ("us-iso-east-1", "aws-iso"),
    ],
)
def test_a_policy_can_be_had_offline_in_any_partition(tailrace, region, partition):
    flags = ["--app=billing", "--to=keyspaces://127.0.0.1:1/plant/readings", "--dead-letters=s3://letters/bad"]
    result = tailrace.run("doctor", "orders", *flags, f"--region={region}", "--policy", aws=Aws())
    assert {
        ("kinesis:GetRecords", f"arn:{partition}:kinesis:{region}:*:stream/orders"),
        ("dynamodb:CreateTable", f"arn:{partition}:dynamodb:{region}:*:table/billing"),
        ("cassandra:Select", f"arn:{partition}:cassandra:{region}:*:/keyspace/system*"),
        ("cassandra:Modify", f"arn:{partition}:cassandra:{region}:*:/keyspace/plant/table/readings"),
        ("s3:PutObject", f"arn:{partition}:s3:::letters/bad/*"),
    } <= set(grants(json.loads(result.stdout)))
    assert "The account is not known" in result.stderr


def test_a_policy_reaches_no_further_than_its_job(aws, account, stream):
    create_table(aws, stream)
    account.aws.client("s3").create_bucket(Bucket=stream)
    account.iam.keys = {("kinesis", stream): Key("k1", "alias/streams"), ("s3", stream): Key("k2")}
    describe_stream_with(account, MaxRecordSizeInKiB=10240)
    sink = [f"--to=dynamodb://{stream}", f"--bucket={stream}", f"--dead-letters=s3://{stream}/a*${{b}}"]
    policy = account.policy(stream, "--app=billing", "--fan-out", "--set=metricsLevel=SUMMARY", *sink)
    IAMPolicyDocumentValidator(json.dumps(policy)).validate()

    def use_of_key(key, service, alias=""):
        context = {"kms:ViaService": f"{service}.{REGION}.amazonaws.com", "kms:ResourceAliases": [alias]}
        return Request("kms:Decrypt", Key(key).arn, context)

    def subscription(consumer):
        return Request("kinesis:SubscribeToShard", arn("kinesis", f"stream/{stream}/consumer/{consumer}:1"))

    def metrics(namespace):
        return Request("cloudwatch:PutMetricData", "*", {"cloudwatch:namespace": namespace})

    def on_object(action, key):
        return Request(f"s3:{action}", f"arn:aws:s3:::{stream}/{key}")

    for allowed, denied in (
        (use_of_key("k1", "kinesis", "alias/streams"), use_of_key("k3", "kinesis", "alias/other")),
        (use_of_key("k2", "s3"), use_of_key("k2", "secretsmanager")),
        (subscription("billing"), subscription("billing-other")),
        (metrics("billing"), metrics("other")),
        (on_object("PutObject", "a*${b}/1.json"), on_object("PutObject", "any${b}/1.json")),
        (on_object("AbortMultipartUpload", "tailrace/x"), on_object("AbortMultipartUpload", "other/x")),
    ):
        assert (allows(policy, allowed), allows(policy, denied)) == (True, False), allowed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["a b"], "is not a stream's name"),
        (["orders", "orders"], "in the list twice"),
        (["orders", "--app=*"], "DynamoDB cannot have a table named"),
        (["orders", "--to=dynamodb://*"], "DynamoDB cannot have a table named"),
        (["orders", "--dead-letters=x"], "need --to"),
        (["orders", "--to=dynamodb://table", "--bucket=*"], "is not the name of a bucket"),
        (["orders", "--fan-out", "--set=fanoutConfig.consumerName=*"], "cannot name a fan-out consumer"),
        (["orders", "--fan-out", "--set=fanoutConfig.consumerArn=*"], "is not the ARN of a consumer"),
    ],
)
def test_a_wrong_job_gets_no_policy(tailrace, flags, message):
    result = tailrace.run("doctor", *flags, "--policy", aws=Aws(), code=2)
    assert message in result.stderr
    assert result.stdout == b""


def test_a_start_in_the_future_is_a_problem(account, stream):
    (problem,) = problems(account.report(stream, "--from", "2099-01-01", code=3))
    assert "in the future" in problem


def test_a_coordinator_table_that_is_named_and_missing_needs_a_look_at_the_usual_one(account, stream, table):
    policy = account.policy(stream, "--app", table.name, "--set", "coordinatorStateTableName=elsewhere")
    assert ("dynamodb:DescribeTable", arn("dynamodb", f"table/{table.name}-CoordinatorState")) in grants(policy)
