"""An HTTP proxy that records calls and applies network faults to them.

A fault is a function of the call and of `forward`, which sends it on. It returns the reply, or None to hang up.
"""

import contextlib
import dataclasses
import http.client
import json
import random
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DYNAMODB_WRITES = {"CreateTable", "UpdateTable", "PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems"}
HOP_HEADERS = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}


@dataclasses.dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: bytes
    client: tuple

    @property
    def operation(self):
        """Such as GetRecords. For S3, the HTTP method."""
        return self.headers.get("x-amz-target", self.method).rpartition(".")[2]

    @property
    def json(self):
        return json.loads(self.body)


@dataclasses.dataclass
class Reply:
    body: bytes
    status: int = 200
    headers: dict = dataclasses.field(default_factory=lambda: {"content-type": "application/x-amz-json-1.1"})

    @classmethod
    def of(cls, document, status=200):
        return cls(json.dumps(document).encode(), status)


def refuse(code, message="refused by the test", status=400):
    return lambda call, forward: Reply.of({"__type": code, "message": message}, status)


access_denied = refuse("AccessDeniedException")
throttle = refuse("ProvisionedThroughputExceededException")
server_error = refuse("InternalFailure", status=500)


def delay(seconds):
    """The call lands late, even if its sender has given up or died by then."""

    def fault(call, forward):
        time.sleep(seconds)
        return forward(call)

    return fault


def lose_reply(call, forward):
    forward(call)


def blackhole(call, forward):
    time.sleep(90)


@dataclasses.dataclass
class Rule:
    fault: Callable
    operations: tuple
    chance: float
    times: float
    hits: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        call = Call(self.command, path, headers, self.rfile.read(length), self.client_address)
        reply = self.server.answer(call) if len(call.body) == length else None
        if reply is None:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in ({"content-length": len(reply.body)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay


class InBackground:
    """Makes a socket server serve for as long as its context lasts."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Proxy(InBackground, ThreadingHTTPServer):
    """Serves while its context is open. `upstream` is a local server's URL, or a function from call to reply."""

    request_queue_size = 256

    def __init__(self, upstream, seed=0, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.forward = upstream if callable(upstream) else forward_to(urlsplit(upstream).port)
        self.calls = []
        self.rules = []
        self.random = random.Random(seed)
        self.lock = threading.Lock()

    def inject(self, fault, *operations, chance=1.0, times=float("inf")):
        """Applies the fault to the operations named, or to all. The first rule that fires wins."""
        self.rules.append(rule := Rule(fault, operations, chance, times))
        return rule

    def heal(self):
        self.rules = []

    def operations(self):
        return [call.operation for call in self.calls[:]]

    def answer(self, call):
        with self.lock:
            self.calls.append(call)
            rule = next((rule for rule in self.rules if self.fires(rule, call)), None)
            if rule:
                rule.hits += 1
        return rule.fault(call, self.forward) if rule else self.forward(call)

    def fires(self, rule, call):
        concerned = not rule.operations or call.operation in rule.operations
        return concerned and rule.hits < rule.times and self.random.random() < rule.chance

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Clients hang up and are killed.
            super().handle_error(request, client_address)


def forward_to(port):
    def forward(call):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
            headers = {name: value for name, value in call.headers.items() if name not in HOP_HEADERS}
            connection.request(call.method, call.path, call.body, headers)
            response = connection.getresponse()
            dropped = HOP_HEADERS - {"content-length"}
            kept = {name.lower(): value for name, value in response.getheaders() if name.lower() not in dropped}
            return Reply(response.read(), response.status, kept)

    return forward


class Network(contextlib.ExitStack):
    """One proxy before Kinesis and one before DynamoDB. Processes given `self.aws` go through them."""

    def __init__(self, aws, seed=0):
        super().__init__()
        self.kinesis = self.enter_context(Proxy(aws.kinesis, seed))
        self.dynamodb = self.enter_context(Proxy(aws.dynamodb, seed))
        self.aws = aws.but(kinesis=self.kinesis.url, dynamodb=self.dynamodb.url)

    def inject(self, *arguments, **options):
        return [proxy.inject(*arguments, **options) for proxy in (self.kinesis, self.dynamodb)]

    def heal(self):
        self.kinesis.heal()
        self.dynamodb.heal()
