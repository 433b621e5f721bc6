"""Items as a Java fleet leaves them, for tests that need its table and no JVM."""

from harness.aws.environment import shard_id


def java_lease(key, checkpoint="TRIM_HORIZON", keys=(0, 2**128 - 1), **texts):
    return {
        "leaseKey": {"S": key},
        "leaseCounter": {"N": "7"},
        "checkpoint": {"S": checkpoint},
        "checkpointSubSequenceNumber": {"N": "0"},
        "ownerSwitchesSinceCheckpoint": {"N": "0"},
        "startingHashKey": {"S": str(keys[0])},
        "endingHashKey": {"S": str(keys[1])},
        **{name: {"S": value} for name, value in texts.items()},
    }


def even_leases(count, **texts):
    return [
        java_lease(shard_id(number), keys=(number * 2**128 // count, (number + 1) * 2**128 // count - 1), **texts)
        for number in range(count)
    ]
