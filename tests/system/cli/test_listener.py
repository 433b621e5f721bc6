"""`--listen` among clients that are idle, slow or wrong."""

import contextlib
import socket

import pytest

from harness.aws.proxy import Proxy
from harness.base.processes import PROGRAM, Process
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.source.backlog import Playlist


@pytest.fixture
def listening(tailrace, aws):
    def start(*under):
        command = [*under, PROGRAM, "consume", "s", "--from=oldest", *LISTEN]
        worker = tailrace.adopt(Process("worker", command, aws.but(kinesis=kinesis.url).environment()))
        worker.wait_for_lines(1)
        return worker, Endpoint(worker)

    with Proxy(Playlist([b"a"])) as kinesis:
        yield start


def connect(endpoint):
    return socket.create_connection(("127.0.0.1", endpoint.port), timeout=30)


def is_open(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) != b""
    except BlockingIOError:
        return True
    except ConnectionError:
        return False


@pytest.mark.parametrize("sent", [b"", b"GET /livez HTTP/1.1\r\nHost"], ids=["idle", "slow"])
def test_a_probe_is_answered_while_hundreds_of_others_wait(listening, sent):
    worker, endpoint = listening("prlimit", "--nofile=4096")
    threads = worker.status_field("Threads")
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(connect(endpoint)) for _ in range(300)]
        for connection in waiting:
            connection.sendall(sent)
        assert endpoint.request("/livez") == (200, "ok\n")
        assert all(is_open(connection) for connection in waiting[-100:]), "the probe waited for them to time out"
        assert worker.status_field("Threads") == threads
        worker.stop()


def test_at_the_limit_the_oldest_makes_way_and_the_worker_keeps_its_descriptors(listening):
    worker, endpoint = listening("prlimit", "--nofile=80")
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(connect(endpoint)) for _ in range(200)]
        assert endpoint.request("/livez") == (200, "ok\n")
        assert [is_open(connection) for connection in waiting] == [False] * 181 + [True] * 19
    assert "descriptors" not in worker.log


def test_each_kind_of_request_gets_its_status(listening):
    _, endpoint = listening()
    for request, status in [
        (b"GET /livez?verbose=1 HTTP/1.1\r\nHost: a\r\n\r\n", 200),
        (b"GET /livez HTTP/1.0\n\n", 200),
        (b"GET http://127.0.0.1:1/livez HTTP/1.1\r\n\r\n", 200),
        (b"POST /livez HTTP/1.1\r\nContent-Length: 100000\r\n\r\n" + bytes(100_000), 405),
        (b"hello\r\n\r\n", 400),
        (b"\r\n\r\n", 400),
        (b"GET /livez HTTP/1.1\r\nName: " + b"x" * 20_000, 431),
    ]:
        with connect(endpoint) as connection, connection.makefile("rb") as reply:
            connection.sendall(request)
            assert reply.read().startswith(b"HTTP/1.1 %d " % status), request[:40]
