"""Large items survive in backups, copies and replicas, and odd replies, and the audit finds those that have not."""

import json
import time
from urllib.parse import quote

import boto3
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

from harness.aws.environment import REGION
from harness.aws.proxy import Proxy, Reply, access_denied, lose_reply
from harness.tables.items import KEY, Store, noise, typed

OLD = {"v": {"B": noise(700_000)}}
NEW = {"v": {"B": noise(700_001)}}
ABROAD = "eu-west-1"


def page(status):
    return lambda call, forward: Reply(b"<html>A proxy's page</html>", status, {"content-type": "text/html"})


def empty_object(call, forward):
    return Reply.of({})


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    with Proxy(aws.dynamodb) as dynamodb, Proxy(minio_url) as s3:
        store = Store(tailrace, aws.but(dynamodb=dynamodb.url, s3=s3.url), name).create()
        store.before_dynamodb, store.before_s3 = dynamodb, s3
        yield store
    # A later test's gc would take it for a possible copy, and spare everything if it cannot read the item.
    aws.client("dynamodb").delete_table(TableName=name)


@pytest.fixture
def other(tailrace, store):
    """A name for a second table, which shares the bucket."""
    second = Store(tailrace, store.aws, f"{store.name}-b")
    second.key = KEY
    return second


def collect(store, *flags, **variables):
    """Runs gc with no grace, and returns its report."""
    arguments = ["item", "gc", store.name, "--grace=0", "--yes", "--json", *flags]
    return json.loads(store.tailrace.run(*arguments, aws=store.aws, env=variables).stdout)


def reasons(report):
    return [(each["reason"], each["unknown"]) for each in report["spared"]]


def replace_object(store):
    store.put(OLD, store.bucket)
    store.put(NEW, store.bucket)


@pytest.mark.parametrize("change", ["put", "update", "delete"])
def test_a_copy_keeps_its_value_whatever_the_original_does(store, other, change):
    store.put(OLD, store.bucket)
    other.create().dynamodb.put_item(TableName=other.name, Item=store.rows()[0])
    store.run(change, store.bucket, *["--yes"] * (change == "delete"), item=NEW | (KEY if change == "put" else {}))
    other.expect(KEY | OLD)
    assert reasons(collect(store, store.bucket)) == [("copy", False)]
    other.expect(KEY | OLD)

    other.put(NEW, store.bucket)
    assert collect(other, store.bucket)["objects"] == 0
    assert collect(store, store.bucket)["objects"] == 1
    other.expect(KEY | NEW)


def test_a_backup_is_restored_whole_after_gc(store, other):
    store.put(OLD, store.bucket)
    backup = store.dynamodb.create_backup(TableName=store.name, BackupName="nightly")["BackupDetails"]["BackupArn"]
    store.put({})
    said = store.run("gc", store.bucket, "--grace=0", "--yes").stdout.decode()
    assert "Spared 1 unused part (backup): the backup 'nightly'" in said

    store.dynamodb.restore_table_from_backup(TargetTableName=other.name, BackupArn=backup)
    store.dynamodb.delete_backup(BackupArn=backup)
    assert reasons(collect(store, store.bucket)) == [("copy", False)]
    other.expect(KEY | OLD)
    store.dynamodb.delete_table(TableName=other.name)
    assert collect(store, store.bucket)["objects"] == 1
    assert store.objects() == []


def enable_recovery(dynamodb, table):
    dynamodb.update_continuous_backups(
        TableName=table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )


def enable_stream(dynamodb, table):
    dynamodb.update_table(TableName=table, StreamSpecification={"StreamEnabled": True, "StreamViewType": "OLD_IMAGE"})


@pytest.mark.parametrize(("enable", "reason"), [(enable_recovery, "recovery-window"), (enable_stream, "change-stream")])
def test_gc_spares_what_the_tables_past_needs_unless_told_not_to(store, enable, reason):
    enable(store.dynamodb, store.name)
    replace_object(store)
    report = collect(store, store.bucket)
    assert (report["objects"], reasons(report)) == (0, [(reason, False)])
    assert collect(store, store.bucket, f"--ignore={reason}")["objects"] == 1
    store.expect(KEY | NEW)


def test_gc_goes_by_the_retention_of_a_kinesis_stream_that_the_table_feeds(store):
    kinesis = store.aws.client("kinesis")
    store.aws.create_stream(store.name)
    kinesis.increase_stream_retention_period(StreamName=store.name, RetentionPeriodHours=72)
    arn = kinesis.describe_stream_summary(StreamName=store.name)["StreamDescriptionSummary"]["StreamARN"]
    replace_object(store)
    fed = {"TableName": store.name, "KinesisDataStreamDestinations": [{"StreamArn": arn}]}
    store.before_dynamodb.inject(lambda call, forward: Reply.of(fed), "DescribeKinesisStreamingDestination")
    (spared,) = collect(store, store.bucket)["spared"]
    assert "for 72 hours" in spared["detail"]


def test_gc_asks_aws_backup_as_botocore_would(store):
    replace_object(store)
    points = {"RecoveryPoints": [{"CreationDate": time.time(), "BackupVaultName": "vault"}]}
    pages = iter([{"RecoveryPoints": [], "NextToken": "a+b/c="}, points])
    with Proxy(lambda call: Reply.of(next(pages))) as backup:
        assert reasons(collect(store, store.bucket, AWS_ENDPOINT_URL_BACKUP=backup.url)) == [("aws-backup", False)]
    call = backup.calls[1]
    arn = store.dynamodb.describe_table(TableName=store.name)["Table"]["TableArn"]
    assert call.path == f"/resources/{quote(arn, safe='')}/recovery-points/?nextToken=a%2Bb%2Fc%3D"

    signed = call.headers["authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
    request = AWSRequest("GET", backup.url + call.path, {name: call.headers[name] for name in signed})
    request.context["timestamp"] = call.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(store.aws.access_key, store.aws.secret_key), "backup", REGION)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert call.headers["authorization"].endswith(signature)


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        ("DescribeContinuousBackups", "recovery-window"),
        ("ListBackups", "backup"),
        ("DescribeKinesisStreamingDestination", "change-stream"),
        ("ListTables", "copy"),
    ],
)
def test_gc_spares_what_it_cannot_find_out_about(store, operation, reason):
    replace_object(store)
    for fault in (page(404), page(200)):
        store.before_dynamodb.inject(fault, operation, times=20)
        assert reasons(collect(store, store.bucket)) == [(reason, True)]
        store.before_dynamodb.heal()
    store.before_dynamodb.inject(access_denied, operation)
    said = store.run("gc", store.bucket, "--grace=0", "--yes").stdout.decode()
    assert f"allow dynamodb:{operation}" in said and f"--ignore {reason}" in said
    assert collect(store, store.bucket, f"--ignore={reason}")["objects"] == 1


def test_gc_names_the_reasons_that_it_knows(store):
    assert "recovery-window, backup" in store.run("gc", "--ignore=backups", code=2).stderr


@pytest.fixture
def replica(store):
    """A client of the table's replica in a second region."""
    store.dynamodb.update_table(TableName=store.name, ReplicaUpdates=[{"Create": {"RegionName": ABROAD}}])
    session = boto3.Session(store.aws.access_key, store.aws.secret_key, region_name=ABROAD)
    return session.client("dynamodb", endpoint_url=store.aws.dynamodb, config=Config(proxies={}))


def test_gc_in_a_replica_leaves_chunks_whose_item_has_yet_to_arrive(store, replica):
    def without_heads(call, forward):
        found = json.loads(forward(call).body)
        return Reply.of(found | {"Items": [item for item in found["Items"] if "_tailrace" not in item]})

    store.put(OLD)
    store.before_dynamodb.inject(without_heads, "Scan")
    for flags in ([], ["--ignore=unknown-region"]):
        report = collect(store, f"--region={ABROAD}", *flags)
        store.expect(KEY | OLD)
        assert reasons(report) == [("other-region", False)]
    assert "collect in that region" in store.run("gc", "--ignore=other-region", code=2).stderr


def test_an_update_from_another_region_that_wins_finds_its_chunks(store, replica):
    store.put(OLD)
    head = store.dynamodb.get_item(TableName=store.name, Key=KEY)["Item"]
    store.put({})
    replica.put_item(TableName=store.name, Item=head | {"seen": {"BOOL": True}})
    store.expect(KEY | OLD | {"seen": {"BOOL": True}})
    store.put({})
    assert collect(store)["chunks"] == 3


def test_gc_spares_what_another_replica_can_be_restored_to(store, replica):
    enable_recovery(replica, store.name)
    replace_object(store)
    (spared,) = collect(store, store.bucket, "--ignore=change-stream")["spared"]
    assert spared["reason"] == "recovery-window" and ABROAD in spared["detail"]


@pytest.mark.parametrize("fault", [empty_object, page(404), page(200)])
def test_gc_takes_no_odd_reply_for_an_empty_table(store, fault):
    store.put(OLD | {"p": {"S": "p"}}, store.bucket, "--form=p=partitioned")
    store.before_dynamodb.inject(fault, "Scan")
    store.run("gc", store.bucket, "--grace=0", "--yes", code=1)
    store.run("audit", "--check", code=1)
    store.expect(KEY | OLD | {"p": {"S": "p"}})


def test_a_proxys_page_is_not_a_stored_object(store):
    store.put(OLD, store.bucket)
    store.before_s3.inject(page(200), "PUT")
    assert "no ETag" in store.run("put", store.bucket, item=KEY | NEW, code=1).stderr
    store.expect(KEY | OLD)


def test_one_reply_does_not_remove_the_chunks_of_an_item_that_is_still_there(store):
    store.put(OLD)
    store.before_dynamodb.inject(empty_object, "TransactWriteItems", times=1)
    store.run("put", "--write-rate=1e6", item=KEY | NEW, code=None)
    store.expect(KEY | OLD)


def test_one_reply_does_not_remove_the_parts_of_a_write_whose_reply_was_lost(store):
    def lose_reply_and_next_read(call, forward):
        store.before_dynamodb.inject(access_denied, "TransactWriteItems")
        store.before_dynamodb.inject(empty_object, "GetItem", times=1)
        return lose_reply(call, forward)

    store.before_dynamodb.inject(lose_reply_and_next_read, "TransactWriteItems", times=1)
    assert "may have been applied" in store.run("put", store.bucket, item=KEY | OLD, code=1).stderr
    store.expect(KEY | OLD)


def problems(store, code=3):
    report = json.loads(store.run("audit", "--check", "--json", "--read-rate=1e6", code=code).stdout)
    assert all(each["key"] == json.loads(typed(KEY)) for each in report["problems"])
    return [(each["kind"], each["attribute"]) for each in report["problems"]]


def test_audit_finds_a_missing_object(store):
    store.put(OLD, store.bucket)
    assert problems(store, code=0) == []
    store.s3.delete_object(Bucket=store.name, Key=(name := store.objects()[0]))
    assert problems(store) == [("missing-object", "v")]
    assert f"s3://{store.name}/{name} is missing" in store.run("audit").stdout.decode()


def test_audit_finds_an_object_that_is_cut_short(store):
    store.put(OLD, store.bucket)
    store.s3.put_object(Bucket=store.name, Key=store.objects()[0], Body=b"short")
    assert problems(store) == [("missing-object", "v")]


@pytest.mark.parametrize("fault", [page(403), page(404), page(200)])
def test_audit_does_not_pass_objects_that_it_could_not_see(store, fault):
    store.put(OLD, store.bucket)
    store.before_s3.inject(fault)
    assert problems(store) == [("unchecked", "v")]


def test_audit_finds_a_missing_chunk_and_an_unknown_format_and_takes_an_overwrite_as_it_is(store):
    store.put(OLD)
    rows = store.rows()
    head = next(row for row in rows if "_tailrace" in row)
    chunk = next(row for row in rows if "_tailrace_data" in row)
    store.dynamodb.delete_item(TableName=store.name, Key={name: chunk[name] for name in KEY})
    assert problems(store) == [("missing-chunk", "v")]
    store.dynamodb.put_item(TableName=store.name, Item=head | {"v": {"S": "theirs"}})
    assert problems(store, code=0) == []
    store.expect(KEY | {"v": {"S": "theirs"}})
    store.dynamodb.put_item(
        TableName=store.name, Item=KEY | {"_tailrace": {"M": {"format": {"N": "3"}, "attributes": {"M": {}}}}}
    )
    assert problems(store) == [("unchecked", "")]


def test_audit_finds_chunks_that_expire_before_their_item_and_gc_mends_them(store):
    setting = {"Enabled": True, "AttributeName": "expires"}
    store.dynamodb.update_time_to_live(TableName=store.name, TimeToLiveSpecification=setting)
    soon, later = ({"N": str(int(time.time()) + seconds)} for seconds in (3600, 86400))
    store.put(OLD | {"expires": soon})
    store.dynamodb.update_item(
        TableName=store.name, Key=KEY, UpdateExpression="SET expires = :t", ExpressionAttributeValues={":t": later}
    )
    assert problems(store) == [("chunks-expire-early", "v")]
    assert json.loads(store.run("gc", "--yes", "--json", "--write-rate=1e6").stdout)["mendedItems"] == 1
    assert [row["expires"] for row in store.rows()] == [later] * 4
    assert problems(store, code=0) == []
    store.expect(KEY | OLD | {"expires": later})
