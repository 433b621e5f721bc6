"""Our URLs and signing scopes beside botocore's. Neither side sends anything: ours runs in a simulated network, and
botocore is stopped before it connects."""

import dataclasses
import functools
import itertools
import json
import os
import re
import subprocess
from unittest import mock

import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import EndpointResolutionError, EndpointVariantError

from harness.aws.environment import Aws
from harness.base.processes import BUILD

OURS, THEIRS = "111122223333", "444455556666"
# A region of each partition, and two that no list has yet.
PARTITIONS = {
    "eu-west-1": "aws",
    "us-east-1": "aws",
    "ap-future-9": "aws",
    "cn-north-1": "aws-cn",
    "us-gov-west-1": "aws-us-gov",
    "eusc-de-east-1": "aws-eusc",
    "us-iso-east-1": "aws-iso",
    "us-isob-east-1": "aws-iso-b",
    "us-isob-future-9": "aws-iso-b",
    "eu-isoe-west-1": "aws-iso-e",
    "us-isof-south-1": "aws-iso-f",
}
# For the services whose endpoint no resource bears on.
PLAIN_CALLS = {
    "sts": ("get_caller_identity", {}),
    "cloudwatch": ("list_metrics", {}),
    "backup": ("list_backup_vaults", {}),
    "sso": ("get_role_credentials", {"roleName": "r", "accountId": OURS, "accessToken": "t"}),
    "sso-oidc": ("create_token", {"clientId": "c", "clientSecret": "s", "grantType": "refresh_token"}),
    "signin": ("create_o_auth2_token", {"tokenInput": {"clientId": "c", "grantType": "refresh_token"}}),
}
UNSIGNED = {"sso", "sso-oidc", "signin"}


@dataclasses.dataclass(frozen=True)
class Setup:
    service: str
    region: str = "eu-west-1"
    fips: bool = False
    dual_stack: bool = False
    account: str | None = None
    mode: str = "preferred"
    addressing: str = "auto"
    endpoint: str | None = None

    def arn(self, resource):
        return f"arn:{PARTITIONS.get(self.region, 'aws')}:{self.service}:{self.region}:{THEIRS}:{resource}"

    def calls(self):
        """Each is an operation, the resource that our side is given, and botocore's arguments."""
        if self.service == "kinesis":
            stream, consumer = self.arn("stream/s"), self.arn("stream/s/consumer/c:1")
            iterator = {"ShardId": "shard", "ShardIteratorType": "TRIM_HORIZON"}
            subscription = {"ShardId": "shard", "StartingPosition": {"Type": "TRIM_HORIZON"}}
            return [
                ("create_stream", stream, {"StreamName": "s"}),
                ("list_shards", "s", {"StreamName": "s"}),
                ("list_shards", stream, {"StreamARN": stream}),
                ("get_shard_iterator", stream, {"StreamARN": stream, **iterator}),
                ("get_records", "s", {"ShardIterator": "iterator"}),
                ("get_records", stream, {"ShardIterator": "iterator", "StreamARN": stream}),
                ("register_stream_consumer", stream, {"StreamARN": stream, "ConsumerName": "c"}),
                ("subscribe_to_shard", consumer, {"ConsumerARN": consumer, **subscription}),
            ]
        if self.service == "dynamodb":
            items = [{"TableName": table, "Key": {"id": {"S": "a"}}} for table in ("things", self.arn("table/things"))]
            return [("get_item", item["TableName"], item) for item in items] + [
                ("transact_write_items", item["TableName"], {"TransactItems": [{"Delete": item}]}) for item in items
            ]
        if self.service == "s3":
            arguments = {"put_object": {"Key": "a b/größe+1"}, "list_objects_v2": {"Prefix": "a/"}}
            buckets = ("big", "big.one", "10.0.0.1", "-big")
            return [
                (name, bucket, {"Bucket": bucket, **more}) for name, more in arguments.items() for bucket in buckets
            ]
        operation, arguments = PLAIN_CALLS[self.service]
        return [(operation, None, arguments)]


class Stopped(Exception):
    pass


def stop(request, **_):
    raise Stopped(request)


@functools.cache
def session():
    return botocore.session.Session()


def botocores_client(setup):
    config = Config(
        use_fips_endpoint=setup.fips,
        use_dualstack_endpoint=setup.dual_stack,
        account_id_endpoint_mode=setup.mode,
        # Version 2 of the AWS CLI has no other setting. botocore alone would use S3's old global host.
        s3={"addressing_style": setup.addressing, "us_east_1_regional_endpoint": "regional"},
        ignore_configured_endpoint_urls=True,
        retries={"total_max_attempts": 1},
        proxies={"http": Aws.s3, "https": Aws.s3},
    )
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret", "aws_account_id": setup.account}
    try:
        return session().create_client(setup.service, setup.region, endpoint_url=setup.endpoint, config=config, **keys)
    except EndpointVariantError:
        # botocore first looks in an older table, which lacks some dual-stack hosts that its rules have.
        assert setup.dual_stack
        client = botocores_client(dataclasses.replace(setup, dual_stack=False))
        turn_on = {"AWS::UseDualStack": True}
        client.meta.events.register("before-endpoint-resolution", lambda builtins, **_: builtins.update(turn_on))
        return client


def botocores_answers(setup):
    client = botocores_client(setup)
    client.meta.events.register_first("before-send", stop)
    for operation, _, arguments in setup.calls():
        with pytest.raises((Stopped, EndpointResolutionError)) as caught:
            getattr(client, operation)(**arguments)
        if caught.type is EndpointResolutionError:
            yield {"error": str(caught.value).rstrip(".")}
            continue
        request = caught.value.args[0]
        url = request.url.replace("&encoding-type=url", "")
        # Only S3's paths depend on the endpoint.
        answer = {"url": url if setup.service == "s3" else re.sub(r"(//[^/]+).*", r"\1/", url)}
        if setup.service not in UNSIGNED:
            scope = request.headers["Authorization"].decode().split("/")
            answer |= {"region": scope[2], "name": scope[3]}
        yield answer


def compare(setups):
    """Returns the answers, once they are the same."""
    cases = [
        dataclasses.asdict(setup) | {"operation": operation, "resource": resource}
        for setup in setups
        for operation, resource, _ in setup.calls()
    ]
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    printed = subprocess.check_output([BUILD / "bin/print_endpoints"], input=lines, text=True, env=Aws().environment())
    with mock.patch.dict(os.environ, Aws().environment(), clear=True):
        expected = [answer for setup in setups for answer in botocores_answers(setup)]
    for case, ours, theirs in zip(cases, map(json.loads, printed.splitlines()), expected, strict=True):
        if "error" in theirs:
            assert theirs["error"] in ours.get("error", ""), (case, ours)
        else:
            assert {name: ours.get(name) for name in theirs} == theirs, (case, ours)
    return expected


def variants(service, **choices):
    return [Setup(service, **dict(zip(choices, each, strict=True))) for each in itertools.product(*choices.values())]


BOTH = (False, True)


@pytest.mark.parametrize("service", ["kinesis", "dynamodb", "s3", *PLAIN_CALLS])
def test_every_partition_with_fips_and_dual_stack(service):
    answers = compare(variants(service, region=PARTITIONS, fips=BOTH, dual_stack=BOTH))
    assert len({answer.get("url") for answer in answers}) > 3 * len(PARTITIONS)


@pytest.mark.parametrize("service", ["kinesis", "dynamodb"])
def test_the_accounts_own_hosts(service):
    regions, modes = ["eu-west-1", "cn-north-1", "us-iso-east-1"], ["preferred", "required", "disabled"]
    setups = variants(service, region=regions, account=[None, OURS], mode=modes, fips=BOTH)
    answers = compare([*setups, Setup(service, account=OURS, dual_stack=True), Setup(service, account="not/one")])
    for account in (OURS, THEIRS):
        assert any(answer.get("url", "").startswith(f"https://{account}.") for answer in answers)
    assert any("error" in answer for answer in answers)


def test_s3s_addressing_styles():
    endpoints = [None, "http://127.0.0.1:9000", "http://localhost:9000", "https://s3.invalid/base"]
    compare(variants("s3", addressing=["auto", "path", "virtual"], endpoint=endpoints, fips=BOTH, dual_stack=BOTH))


@pytest.mark.parametrize("service", ["kinesis", "dynamodb", *PLAIN_CALLS])
def test_a_custom_endpoint_outranks_every_other_setting(service):
    setup = Setup(service, fips=True, dual_stack=True, account=OURS, endpoint="http://127.0.0.1:4566")
    assert {answer["url"] for answer in compare([setup])} == {"http://127.0.0.1:4566/"}


def test_regions_that_are_signed_for_as_another():
    answers = compare([Setup("dynamodb", "local"), Setup("sts", "aws-global"), Setup("s3", "aws-global")])
    assert {answer["region"] for answer in answers} == {"us-east-1"}
