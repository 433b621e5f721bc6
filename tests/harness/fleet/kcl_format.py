"""What Java KCL 3.5 stores in its one table. The interop tests hold Java's own items to these rules as well."""

import re
import time
import uuid

POSITION = r"TRIM_HORIZON|LATEST|AT_TIMESTAMP|SHARD_END|\d+"
SHARD = r"shardId-\d{12}"


def string(pattern=".+"):
    return lambda value: re.fullmatch(pattern, value["S"])


def number(pattern=r"\d{1,18}"):
    return lambda value: re.fullmatch(pattern, value["N"])


def recent(per_second):
    return lambda value: abs(int(value["N"]) / per_second - time.time()) < 3600


def shard_set(value):
    return len(value["SS"]) in (1, 2) and all(re.fullmatch(SHARD, shard) for shard in value["SS"])


def hash_key(value):
    return value["S"].isdigit() and int(value["S"]) < 2**128


def samples(value):
    series = [[float(sample["N"]) for sample in metric["L"]] for metric in value["M"].values()]
    return all(len(values) <= 10 and all(v == -1 or 0 <= v <= 100 for v in values) for values in series)


def limits(value):
    return all(len(metric["L"]) == 1 and 0 < int(metric["L"][0]["N"]) <= 100 for metric in value["M"].values())


STATE = {"cv": string("CLIENT_VERSION_(INIT|3X)"), "mb": string(), "mts": recent(1000)}


def history(value):
    entries = [entry["M"] for entry in value["L"]]
    valid = all(entry.keys() == STATE.keys() and all(STATE[name](entry[name]) for name in STATE) for entry in entries)
    return valid and 1 <= len(entries) <= 10 and entries[-1]["cv"]["S"] == "CLIENT_VERSION_INIT"


# For each entityType, the attributes that it must have and those that it may have.
KINDS = {
    "LEASE": (
        {
            "leaseKey": string(SHARD),
            "leaseCounter": number(),
            "checkpoint": string(POSITION),
            "checkpointSubSequenceNumber": number(),
            "ownerSwitchesSinceCheckpoint": number(),
            "startingHashKey": hash_key,
            "endingHashKey": hash_key,
        },
        {
            "leaseOwner": string(),
            "checkpointOwner": string(),
            "pendingCheckpoint": string(POSITION),
            "pendingCheckpointSubSequenceNumber": number(),
            "pendingCheckpointState": lambda value: "B" in value,
            "parentShardId": shard_set,
            "childShardIds": shard_set,
            "throughputKBps": number(r"\d+(\.\d{1,6})?"),
        },
    ),
    "WORKER_METRIC_STATS": (
        {"leaseKey": string(), "lut": recent(1), "sts": samples, "opr": limits, "sup": number("1"), "slu": recent(1)},
        {},
    ),
    "LEADER": (
        {
            "leaseKey": string("Leader"),
            "ownerName": string(),
            "leaseDuration": string(r"[1-9]\d*"),
            "recordVersionNumber": lambda value: uuid.UUID(value["S"]),
        },
        {},
    ),
    "CLIENT_VERSION_MIGRATION": (
        STATE | {"leaseKey": string(r"Migration3\.0"), "cv": string("CLIENT_VERSION_3X"), "h": history},
        {},
    ),
}


def check_item(item):
    kind = item["entityType"]["S"]
    required, optional = KINDS[kind]
    rules = required | optional
    shared = {name for name in item if name != "entityType" and not name.startswith("tailrace")}
    assert required.keys() <= shared <= rules.keys(), f"wrong attributes in {item}"
    for name in shared:
        assert rules[name](item[name]), f"wrong {name} in {item}"
    if kind == "WORKER_METRIC_STATS":
        assert item["sts"]["M"].keys() <= item["opr"]["M"].keys(), f"a metric has no limit in {item}"
    if kind == "LEASE":
        assert int(item["startingHashKey"]["S"]) < int(item["endingHashKey"]["S"]), item
        assert item["checkpoint"]["S"].isdigit() or item["checkpointSubSequenceNumber"]["N"] == "0", item
        assert "checkpointOwner" not in item or "leaseOwner" in item, item


def check_table(description):
    assert description["KeySchema"] == [{"AttributeName": "leaseKey", "KeyType": "HASH"}]
    types = {
        attribute["AttributeName"]: attribute["AttributeType"] for attribute in description["AttributeDefinitions"]
    }
    assert types == {"leaseKey": "S", "leaseOwner": "S"}
    assert description["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    (index,) = description["GlobalSecondaryIndexes"]
    assert index["IndexName"] == "LeaseOwnerToLeaseKeyIndex"
    assert [(key["AttributeName"], key["KeyType"]) for key in index["KeySchema"]] == [
        ("leaseOwner", "HASH"),
        ("leaseKey", "RANGE"),
    ]
    assert index["Projection"]["ProjectionType"] == "KEYS_ONLY"
