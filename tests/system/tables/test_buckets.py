"""Buckets with versions, with Object Lock and in another region, on MinIO."""

import base64
import hashlib
import json
import tempfile

import pytest

from harness.aws import servers
from harness.aws.environment import Aws
from harness.aws.proxy import Proxy, Reply
from harness.base.waiting import wait_for
from harness.tables.items import KEY, MIB, Store, noise

SIZE = 500_000


@pytest.fixture
def s3(minio_url):
    with Proxy(minio_url) as proxy:
        yield proxy


@pytest.fixture
def store(tailrace, aws, s3, name):
    return Store(tailrace, aws.but(s3=s3.url), name).create()


def put(store, size=SIZE):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(noise(size))
        store.run("put", store.bucket, "--form=v=offloaded", f"--attach=v={file.name}", item=KEY)


def gc(store, *flags):
    # The tables of other tests have the same keys.
    return store.run("gc", store.bucket, "--grace=0", "--ignore=copy", *flags).stdout.decode()


def space(store, *flags):
    found = json.loads(gc(store, "--json", *flags))["space"]
    return found["versioning"], found["objectBytes"], found["freedBytes"], found["oldVersionBytes"]


def set_versioning(store, status):
    store.s3.put_bucket_versioning(Bucket=store.name, VersioningConfiguration={"Status": status})


def stored_bytes(store):
    return sum(each["Size"] for each in store.s3.list_object_versions(Bucket=store.name).get("Versions", []))


def deny(proxy, query):
    refusal = Reply(b"<Error><Code>AccessDenied</Code></Error>", 403, {})
    proxy.inject(lambda call, forward: refusal if query in call.path else forward(call), "GET")


def test_a_bucket_with_object_lock_takes_uploads_and_keeps_every_version(store, s3):
    store.s3.delete_bucket(Bucket=store.name)
    store.s3.create_bucket(Bucket=store.name, ObjectLockEnabledForBucket=True)
    lock = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}}
    store.s3.put_object_lock_configuration(Bucket=store.name, ObjectLockConfiguration=lock)
    s3.calls.clear()
    put(store, 9 * MIB)
    put(store)
    assert space(store, "--yes") == ("enabled", 9 * MIB, 0, 9 * MIB)
    assert (len(store.objects()), stored_bytes(store)) == (1, 9 * MIB + SIZE)
    # Unlike S3, MinIO takes an upload without a checksum when the lock is the bucket's default. It does check one.
    uploads = [call for call in s3.calls if call.method == "PUT"]
    assert ["partNumber" in call.path for call in uploads] == [True, True, False]
    for call in uploads:
        assert base64.b64decode(call.headers["content-md5"]) == hashlib.md5(call.body).digest()


def test_an_upload_that_is_damaged_on_the_way_is_sent_again(store, s3):
    def damage(call, forward):
        call.body = b"?" + call.body[1:]
        return forward(call)

    rule = s3.inject(damage, "PUT", times=1)
    put(store)
    assert rule.hits == 1
    assert store.run("get", "--raw=v").stdout == noise(SIZE)


def test_gc_frees_the_objects_of_a_plain_bucket(store):
    put(store)
    put(store, SIZE + 1)
    assert f"would free {SIZE} bytes" in gc(store)
    assert space(store, "--yes") == ("off", SIZE, SIZE, 0)
    assert stored_bytes(store) == SIZE + 1


def test_gc_says_that_a_versioned_bucket_frees_nothing(store):
    set_versioning(store, "Enabled")
    put(store)
    put(store, SIZE + 1)
    folder = f"s3://{store.name}/{store.objects()[0].rpartition('/')[0]}/"
    assert space(store) == ("enabled", SIZE, 0, SIZE)
    said = gc(store, "--yes")
    assert f"freed 0 of the objects' {SIZE} bytes" in said
    assert f"give {folder} a lifecycle rule with NoncurrentVersionExpiration" in said
    assert (len(store.objects()), stored_bytes(store)) == (1, 2 * SIZE + 1)
    # With nothing left to remove, it still tells what earlier runs left.
    assert f"Old versions now take {SIZE} bytes" in gc(store, "--yes")


def test_gc_frees_only_the_objects_without_a_version_once_versioning_is_suspended(store):
    put(store, SIZE)
    set_versioning(store, "Enabled")
    put(store, SIZE + 10)
    set_versioning(store, "Suspended")
    put(store, SIZE + 200)
    put(store, SIZE + 3000)
    before, freed = stored_bytes(store), 2 * SIZE + 200
    assert space(store) == space(store, "--yes") == ("suspended", 3 * SIZE + 210, freed, SIZE + 10)
    assert stored_bytes(store) == before - freed


@pytest.mark.parametrize(
    ("status", "result"), [(None, ("unknown", SIZE, None, None)), ("Enabled", ("enabled", SIZE, 0, None))]
)
def test_gc_claims_only_what_its_deletes_show_if_it_may_not_ask(store, s3, status, result):
    if status:
        set_versioning(store, status)
    put(store)
    put(store, SIZE + 1)
    deny(s3, "versioning=")
    assert space(store) == ("unknown", SIZE, None, None)
    said = gc(store)
    assert "If the bucket keeps versions" in said and "allow s3:GetBucketVersioning" in said
    assert space(store, "--yes") == result
    assert len(store.objects()) == 1


def test_gc_works_if_it_may_not_list_versions(store, s3):
    set_versioning(store, "Enabled")
    put(store)
    put(store, SIZE + 1)
    deny(s3, "versions=")
    assert "allow s3:ListBucketVersions" in gc(store)
    assert space(store, "--yes") == ("enabled", SIZE, 0, None)


def test_a_bucket_in_another_region_is_followed_once(tailrace, aws, name):
    with servers.minio(MINIO_SITE_REGION="eu-north-1") as url, Proxy(url) as s3:
        wait_for("minio to answer", Aws(s3=url).client("s3").list_buckets)
        store = Store(tailrace, aws.but(s3=s3.url), name).create()
        s3.calls.clear()
        put(store, 9 * MIB)
        regions = [call.headers["authorization"].split("/")[2] for call in s3.calls]
        assert regions == ["us-east-1"] + 4 * ["eu-north-1"]
        assert store.run("get", "--raw=v").stdout == noise(9 * MIB)
