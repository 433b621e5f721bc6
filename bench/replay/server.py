"""Runs the replay in a process of its own, on loopback."""

import asyncio
import contextlib
import functools
import multiprocessing
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import trustme

from replay.changes import ChangeWorkload
from replay.dynamodb_streams import DynamoDbStreams
from replay.intake import Tally
from replay.kinesis import Kinesis, Traffic
from replay.pages import Workload
from replay.transport import serve_connection

type Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


def issue_certificates(folder: Path) -> Path:
    """Returns the file that makes a client trust the server."""
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return folder / "authority.pem"


def replay_handler(workload: Workload | ChangeWorkload, shards: int, traffic: Traffic, tally: Tally) -> Handler:
    if isinstance(workload, ChangeWorkload):
        return functools.partial(serve_connection, DynamoDbStreams(workload, shards))
    return functools.partial(serve_connection, Kinesis(workload, shards, traffic, tally))


def serve(listener: socket.socket, folder: Path, make_handler: Callable[[], Handler], protocols: list[str]) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    if protocols:
        tls.set_alpn_protocols(protocols)
    handler = make_handler()

    async def forever() -> None:
        await (await asyncio.start_server(handler, sock=listener, ssl=tls, backlog=1024)).serve_forever()

    asyncio.run(forever())


@contextlib.contextmanager
def tls_server(folder: Path, make_handler: Callable[[], Handler], *protocols: str) -> Iterator[int]:
    """Yields the port. `folder` is the one that the certificates were issued in, and `protocols` are for ALPN."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = (listener, folder, make_handler, list(protocols))
        process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments, daemon=True)
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()


@contextlib.contextmanager
def replay(
    folder: Path, workload: Workload | ChangeWorkload, shards: int, traffic: Traffic, tally: Tally | None = None
) -> Iterator[str]:
    """Yields the URL. `tally` counts what is written."""
    make_handler = functools.partial(replay_handler, workload, shards, traffic, tally or Tally())
    with tls_server(folder, make_handler, "h2", "http/1.1") as port:
        yield f"https://127.0.0.1:{port}"
