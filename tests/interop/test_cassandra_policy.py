"""A Keyspaces sink runs with exactly the policy that `doctor --policy` prints, and misses any one action."""

import json
import re

import pytest

from harness.admin.doctor import Account, with_outcome
from harness.aws.iam import NO_POLICY, Key, Request, allows, arn, grants, without
from harness.tables.cassandra import KEYSPACE, READINGS, SECRET, SIGN_IN
from harness.tables.keyspaces import ADD_TAG, ERROR, Body, Keyspaces, Link, error, list_in_keyspaces

RECORDING = {"cassandra:Alter", "cassandra:TagResource"}


class LinkUnderIam(Link):
    def is_denied(self, stream, keyspace, table, *actions):
        resource = arn("cassandra", f"/keyspace/{keyspace}/table/{table}")
        iam = self.server.iam
        denied = [
            each for action in actions if not allows(iam.policy, each := Request(f"cassandra:{action}", resource))
        ]
        if denied:
            iam.denied += denied
            self.answer(stream, ERROR, error(0x2100, "User has no permissions."))
        return bool(denied)

    def query(self, stream, body):
        text = Body(body).cell().decode().replace('"', "")
        if tagging := ADD_TAG.fullmatch(text):
            needs = (*tagging.groups()[:2], "Alter", "TagResource")
        else:
            needs = (*re.search(r" FROM (\w+)\.(\w+)", text).groups(), "Select")
        return None if self.is_denied(stream, *needs) else super().query(stream, body)

    def admit(self, stream, body):
        """The sink executes no prepared statement but its insert."""
        return None if self.is_denied(stream, KEYSPACE, self.server.name, "Modify") else super().admit(stream, body)


@pytest.fixture
def account(tailrace, aws):
    with Account(tailrace, aws) as each:
        yield each


@pytest.fixture
def keyspaces(cassandra, account):
    with Keyspaces(cassandra) as proxy:
        proxy.RequestHandlerClass, proxy.iam = LinkUnderIam, account.iam
        yield proxy


@pytest.fixture
def new_job(aws, cassandra, keyspaces, name):
    """Returns the arguments of a sink into a new table."""
    aws.create_stream(name)
    aws.put(name, json.dumps({"site": "a", "reading_id": 1}).encode())

    def make(properties=None):
        keyspaces.name = cassandra.create_table(READINGS)
        list_in_keyspaces(cassandra, keyspaces.name, properties)
        url = cassandra.url(keyspaces.name, keyspaces.port)
        return [name, "--from=oldest", f"--to={url}", "--write-shards=2", "--shard-by=reading_id"]

    return make


def keyspaces_grants(policy):
    return [grant for grant in grants(policy) if not grant[0].startswith("kinesis:")]


def test_the_sink_needs_its_policy_and_all_of_it(tailrace, cassandra, account, keyspaces, new_job):
    def consume(job, code):
        account.iam.denied.clear()
        return tailrace.run(
            "consume", *job, "--until-caught-up", "--set=accessDeniedGraceMillis=1000", aws=account.aws, code=code
        ).stderr

    job, account.iam.policy = new_job(), NO_POLICY
    account.iam.policy = policy = account.policy(*job)
    assert account.report(*job)["problems"] == []
    assert cassandra.rows(keyspaces.name) == []
    assert "now records" in consume(job, code=0)
    assert (account.iam.denied, len(cassandra.rows(keyspaces.name))) == ([], 1)
    assert RECORDING.isdisjoint(action for action, _ in grants(account.policy(*job)))

    for number in range(len(keyspaces_grants(policy))):
        job, account.iam.policy = new_job(), NO_POLICY
        policy = account.policy(*job)
        grant = action, resource = keyspaces_grants(policy)[number]
        account.iam.policy = without(policy, *grant)
        report = account.report(*job, code=3 if action == "cassandra:Select" else 0)
        assert grant in with_outcome(report, "denied" if action == "cassandra:Select" else "untried")
        # The table's own Select is for the sample of rows that comes before recording the write shards.
        survives = action in RECORDING or (action == "cassandra:Select" and not resource.endswith("system*"))
        log = consume(job, code=0 if survives else 1)
        assert {request.action for request in account.iam.denied} == {action}
        assert ("could not be recorded" if survives else action) in log


def test_a_multi_region_table_with_a_key_needs_more(cassandra, account, keyspaces, new_job):
    job = new_job({"encryption_specification": {"kms_key_identifier": Key("k").arn}})
    cassandra.execute(
        "CREATE TABLE system_schema_mcs.keyspaces (keyspace_name text PRIMARY KEY, replication map<text, text>)"
    )
    replication = {"class": "NetworkTopologyStrategy", "us-east-1": "3", "eu-west-1": "3"}
    cassandra.execute(
        "INSERT INTO system_schema_mcs.keyspaces (keyspace_name, replication) VALUES (%s, %s)", [KEYSPACE, replication]
    )
    try:
        granted = grants(account.policy(*job))
    finally:
        cassandra.execute("DROP TABLE system_schema_mcs.keyspaces")
    table = arn("cassandra", f"/keyspace/{KEYSPACE}/table/{keyspaces.name}")
    assert ("cassandra:ModifyMultiRegionResource", table) in granted
    assert ("cassandra:ModifyMultiRegionResource", table.replace("us-east-1", "eu-west-1")) in granted
    assert ("kms:Decrypt", Key("k").arn) in granted


def test_apache_cassandra_needs_no_policy_but_the_right_password(aws, cassandra, account, name):
    job = [aws.create_stream(name), f"--to={cassandra.url(cassandra.create_table(READINGS))}", *SIGN_IN]
    assert keyspaces_grants(account.policy(*job, env=SECRET)) == []
    (problem,) = account.report(*job, env={"TAILRACE_CQL_PASSWORD": "wrong-password"}, code=3)["problems"]
    assert "AuthenticationError" in problem["cause"]
