"""A proxy that makes Cassandra behave as Amazon Keyspaces does: its limits, its errors and its SigV4."""

import collections
import contextlib
import hashlib
import hmac
import io
import math
import re
import secrets
import socket
import socketserver
import struct
import threading
import time
from urllib.parse import quote

from harness.aws.environment import REGION, Aws
from harness.aws.proxy import InBackground
from harness.tables.cassandra import KEYSPACE, PASSWORD, USER

ERROR, QUERY, RESULT, EXECUTE, AUTH_CHALLENGE, AUTH_RESPONSE = 0x00, 0x07, 0x08, 0x0A, 0x0E, 0x0F
PREPARED, LOCAL_QUORUM = 4, 6
HEADER = struct.Struct(">BBhBI")
HAS_VALUES, HAS_TIMESTAMP = 0x01, 0x20
ADD_TAG = re.compile(r"ALTER TABLE (\w+)\.(\w+) ADD TAGS \{'(.*)': '(.*)'\}")
TAG_TEXT = re.compile(r"[\w +\-=.:/]{1,256}")
OLDEST_TIMESTAMP, LATEST_TIMESTAMP = -2 * 86_400, 300  # Seconds from now.


def list_in_keyspaces(cassandra, table, properties=None):
    """Puts the table in the system tables that only Keyspaces has."""
    cassandra.create_keyspace("system_schema_mcs")
    cassandra.execute(
        "CREATE TABLE IF NOT EXISTS system_schema_mcs.tables (keyspace_name text, table_name text, status text,"
        " custom_properties map<text, frozen<map<text, text>>>, PRIMARY KEY (keyspace_name, table_name))"
    )
    cassandra.execute(
        "CREATE TABLE IF NOT EXISTS system_schema_mcs.tags (resource_id text, keyspace_name text, resource_name text,"
        " resource_type text, tags map<text, text>, PRIMARY KEY (keyspace_name, resource_name))"
    )
    cassandra.execute(
        "INSERT INTO system_schema_mcs.tables (keyspace_name, table_name, status, custom_properties)"
        " VALUES (%s, %s, 'ACTIVE', %s)",
        [KEYSPACE, table, properties or {"ttl": {"status": "disabled"}}],
    )


def short_text(text):
    return struct.pack(">H", len(text)) + text.encode()


def sized(data):
    return struct.pack(">i", len(data)) + data


def error(code, message):
    return struct.pack(">i", code) + short_text(message)


WRITE_TIMEOUT = (
    error(0x1100, "Operation timed out - received only 0 responses.")
    + struct.pack(">Hii", LOCAL_QUORUM, 0, 2)
    + short_text("SIMPLE")
)
READ_TIMEOUT = error(0x1200, "Operation timed out.") + struct.pack(">HiiB", LOCAL_QUORUM, 0, 2, 0)


class Body(io.BytesIO):
    def number(self, code):
        return struct.unpack(f">{code}", self.read(struct.calcsize(code)))[0]

    def cell(self):
        return self.read(max(0, self.number("i")))


class Window:
    """Admits up to `ceiling` units in any one second."""

    def __init__(self, ceiling):
        self.ceiling = ceiling
        self.admitted = collections.deque()
        self.units = 0

    def fits(self, now, units):
        while self.admitted and self.admitted[0][0] <= now - 1:
            self.units -= self.admitted.popleft()[1]
        return not self.admitted or self.units + units <= self.ceiling

    def add(self, now, units):
        self.admitted.append((now, units))
        self.units += units


def signature(secret, access_key, moment, nonce):
    scope = f"{moment[:10].replace('-', '')}/{REGION}/cassandra/aws4_request"
    query = (
        f"X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={quote(f'{access_key}/{scope}', safe='')}"
        f"&X-Amz-Date={quote(moment)}&X-Amz-Expires=900"
    )
    request = f"PUT\n/authenticate\n{query}\nhost:cassandra\n\nhost\n{hashlib.sha256(nonce.encode()).hexdigest()}"
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    return hmac.digest(key, text.encode(), "sha256").hex()


def frames(connection):
    with connection.makefile("rb") as source, contextlib.suppress(OSError):
        while len(header := source.read(HEADER.size)) == HEADER.size:
            version, flags, stream, opcode, length = HEADER.unpack(header)
            yield (version, flags, stream, opcode), source.read(length)


class Link(socketserver.BaseRequestHandler):
    """One client's connection, and its own to Cassandra."""

    def handle(self):
        self.rate = Window(self.server.connection_ceiling)
        self.nonce = None
        self.doubted = set()
        self.sending = threading.Lock()
        self.server.connections += 1
        with socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream, contextlib.suppress(OSError):
            for each in (upstream, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.relay_replies, args=[upstream], daemon=True).start()
            for head, body in frames(self.request):
                screen = {AUTH_RESPONSE: self.sign_in, QUERY: self.query, EXECUTE: self.admit}.get(head[3])
                if (passed := screen(head[2], body) if screen else body) is not None:
                    upstream.sendall(HEADER.pack(*head, len(passed)) + passed)
            upstream.shutdown(socket.SHUT_RDWR)

    def answer(self, stream, opcode, body, flags=0):
        with self.sending, contextlib.suppress(OSError):
            self.request.sendall(HEADER.pack(0x84, flags, stream, opcode, len(body)) + body)

    def relay_replies(self, upstream):
        for (_, flags, stream, opcode), body in frames(upstream):
            if opcode == RESULT and not flags and Body(body).number("i") == PREPARED:
                self.server.learn(Body(body[4:]))
            if stream not in self.doubted:
                self.answer(stream, opcode, body, flags)
            elif self.doubted.remove(stream) or self.server.hang_up:
                break
            else:
                self.answer(stream, ERROR, WRITE_TIMEOUT)
        with contextlib.suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)

    # Each of these returns what to pass on, or else answers by itself.

    def sign_in(self, stream, body):
        token = Body(body).cell()
        if token == b"SigV4\0\0":
            self.nonce = secrets.token_hex(16)
            return self.answer(stream, AUTH_CHALLENGE, sized(f"nonce={self.nonce}".encode()))
        if not self.nonce:
            return body
        given = dict(pair.split("=", 1) for pair in token.decode().split(","))
        if given["signature"] != signature(Aws.secret_key, Aws.access_key, given["amzdate"], self.nonce):
            return self.answer(stream, ERROR, error(0x0100, "Authentication failure: Invalid signature"))
        return sized(f"\0{USER}\0{PASSWORD}".encode())

    def query(self, stream, body):
        self.server.queries += 1
        self.server.answers_queries.wait()
        request = Body(body)
        if not (statement := ADD_TAG.fullmatch(request.cell().decode())):
            return body
        keyspace, table, name, value = statement.groups()
        if not self.server.may_tag:
            return self.answer(stream, ERROR, error(0x2100, "User has no permissions."))
        if not (TAG_TEXT.fullmatch(name) and TAG_TEXT.fullmatch(value)):
            return self.answer(stream, ERROR, error(0x2200, "Invalid tag"))
        where = f"keyspace_name = '{keyspace}' AND resource_name = '{table}'"
        update = f"UPDATE system_schema_mcs.tags SET tags['{name}'] = '{value}' WHERE {where}"
        return sized(update.encode()) + request.read()

    def admit(self, stream, body):
        request, proxy = Body(body), self.server
        statement = proxy.statements.get(request.read(request.number("H")))
        consistency, flags = request.number("H"), request.number("B")
        if statement is None or not flags & HAS_VALUES:
            return body
        values = [request.cell() for _ in range(request.number("H"))]
        key_positions, is_write = statement
        if is_write and consistency != LOCAL_QUORUM:
            return self.answer(stream, ERROR, error(0x2200, "Supported consistency levels are: LOCAL_QUORUM"))
        ahead = struct.unpack(">q", body[-8:])[0] / 1e6 - time.time() if flags & HAS_TIMESTAMP else 0
        if is_write and not OLDEST_TIMESTAMP <= ahead <= LATEST_TIMESTAMP:
            return self.answer(stream, ERROR, error(0x2200, "The timestamp is out of range"))
        key = tuple(values[position] for position in key_positions)
        with proxy.lock:
            now, units = time.monotonic(), math.ceil(sum(map(len, values)) / 1024)
            charges = {"connection": (self.rate, 1)}
            if is_write:
                charges |= {"partition": (proxy.partitions[key], units), "table": (proxy.table, units)}
            cause = next((name for name, (window, cost) in charges.items() if not window.fits(now, cost)), None)
            proxy.offered.append((now, key))
            if cause:
                proxy.throttled[cause] += 1
                return self.answer(stream, ERROR, WRITE_TIMEOUT if is_write else READ_TIMEOUT)
            for window, cost in charges.values():
                window.add(now, cost)
            (proxy.writes if is_write else proxy.reads).append((now, key))
            if is_write and proxy.doubt_every and len(proxy.writes) % proxy.doubt_every == 0:
                self.doubted.add(stream)
        return body


class Keyspaces(InBackground, socketserver.ThreadingTCPServer):
    """A write costs a unit for each started KB of its values.

    With `doubt_every`, that often a write is applied and then reported as timed out, or with `hang_up` not at all.
    """

    daemon_threads = True

    def __init__(
        self, cassandra, partition=1000, table=40_000, connection=3000, doubt_every=0, hang_up=False, may_tag=True
    ):
        super().__init__(("127.0.0.1", 0), Link)
        self.port = self.server_address[1]
        self.upstream = cassandra.port
        self.partitions = collections.defaultdict(lambda: Window(partition))
        self.table = Window(table)
        self.connection_ceiling = connection
        self.doubt_every = doubt_every
        self.hang_up = hang_up
        self.may_tag = may_tag
        # Statements that are not prepared, as when the schema is read, wait while this is cleared.
        self.answers_queries = threading.Event()
        self.answers_queries.set()
        self.queries = 0
        self.statements = {}
        self.lock = threading.Lock()
        self.connections = 0
        self.throttled = collections.Counter()
        # Pairs of the time and the partition key: of every request, and of those admitted.
        self.offered, self.writes, self.reads = [], [], []

    def learn(self, prepared):
        statement = prepared.read(prepared.number("H"))
        no_result_columns = prepared.getvalue().endswith(struct.pack(">ii", 4, 0))
        prepared.read(8)
        self.statements[statement] = ([prepared.number("H") for _ in range(prepared.number("i"))], no_result_columns)
