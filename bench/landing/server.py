"""Runs a table's stand-in in a process of its own, on loopback and behind TLS."""

import asyncio
import contextlib
import functools
import multiprocessing
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from landing.cql import Cassandra
from landing.dynamodb import DynamoDb
from landing.orders import RowTally
from replay.transport import serve_connection

type Database = Literal["dynamodb", "cql"]


def serve(listener: socket.socket, folder: Path, database: Database, tally: RowTally) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    handler = (
        Cassandra(tally).serve_connection if database == "cql" else functools.partial(serve_connection, DynamoDb(tally))
    )

    async def forever() -> None:
        await (await asyncio.start_server(handler, sock=listener, ssl=tls, backlog=1024)).serve_forever()

    asyncio.run(forever())


@contextlib.contextmanager
def stand_in(folder: Path, database: Database, tally: RowTally) -> Iterator[int]:
    """Yields the port. `folder` is the one that the replay's certificates were issued in."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = (listener, folder, database, tally)
        process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments, daemon=True)
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()
