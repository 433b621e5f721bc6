"""Runs a table's stand-in in a process of its own, on loopback and behind TLS."""

import functools
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from landing.cql import Cassandra
from landing.dynamodb import DynamoDb
from landing.orders import RowTally
from replay.server import Handler, tls_server
from replay.transport import serve_connection

type Database = Literal["dynamodb", "cql"]


def database_handler(database: Database, tally: RowTally) -> Handler:
    if database == "cql":
        return Cassandra(tally).serve_connection
    return functools.partial(serve_connection, DynamoDb(tally))


def stand_in(folder: Path, database: Database, tally: RowTally) -> AbstractContextManager[int]:
    """Yields the port. `folder` is the one that the replay's certificates were issued in."""
    return tls_server(folder, functools.partial(database_handler, database, tally))
