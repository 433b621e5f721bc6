"""A native consumer for Amazon Kinesis, and DynamoDB items of any size.

    with tailrace.Consumer("orders", application="billing") as consumer:
        for batch in consumer:
            for record in batch:
                charge(record.data)

`Consumer` reads streams, `Table` stands in for boto3's, and `tailrace.testing` tests a handler with no server.
Messages go to the logger `tailrace`.
"""

from tailrace import _native
from tailrace._aws import Endpoints, Role
from tailrace._batch import Ack, Batch, Checkpointer
from tailrace._consumer import Consumer, Stream
from tailrace._handlers import Processor
from tailrace._native import Record
from tailrace._table import Table
from tailrace._values import (
    CapacityUse,
    FleetSnapshot,
    Position,
    PreparedCheckpoint,
    RequestCounts,
    Shard,
    ShardSnapshot,
    Snapshot,
    Stats,
)
from tailrace.errors import (
    AccessDeniedError,
    ConditionFailedError,
    ConflictError,
    CorruptDataError,
    Error,
    ForkError,
    HandlerFailedError,
    InternalError,
    InvalidArgumentError,
    LeaseLostError,
    LimitExceededError,
    LocalIOError,
    NoCredentialsError,
    NotFoundError,
    RecordsLostError,
    RejectedError,
    ThrottledError,
    UnavailableError,
)

__version__: str = _native.version

__all__ = [
    "AccessDeniedError",
    "Ack",
    "Batch",
    "CapacityUse",
    "Checkpointer",
    "ConditionFailedError",
    "ConflictError",
    "Consumer",
    "CorruptDataError",
    "Endpoints",
    "Error",
    "FleetSnapshot",
    "ForkError",
    "HandlerFailedError",
    "InternalError",
    "InvalidArgumentError",
    "LeaseLostError",
    "LimitExceededError",
    "LocalIOError",
    "NoCredentialsError",
    "NotFoundError",
    "Position",
    "PreparedCheckpoint",
    "Processor",
    "Record",
    "RecordsLostError",
    "RejectedError",
    "RequestCounts",
    "Role",
    "Shard",
    "ShardSnapshot",
    "Snapshot",
    "Stats",
    "Stream",
    "Table",
    "ThrottledError",
    "UnavailableError",
]
