"""A Cassandra of one table, which stores nothing. Each row is checked against its order, and counted.

It speaks as much of version 4 of the protocol as our sink and the Python driver need to sign in and insert.
"""

import asyncio
import contextlib
import re
import socket
import struct
from typing import Any

from harness.tables.keyspaces import HEADER, LOCAL_QUORUM, Body, error, short_text, sized
from landing.orders import ORDERS, RowCounter, RowTally, parse_position, position_text

ERROR, STARTUP, READY, AUTHENTICATE, OPTIONS, SUPPORTED, QUERY, RESULT, PREPARE, EXECUTE = 0, 1, 2, 3, 5, 6, 7, 8, 9, 10
REGISTER, AUTH_RESPONSE, AUTH_SUCCESS = 11, 15, 16
VOID, ROWS, PREPARED = 1, 2, 4
ONE_TABLE, NO_METADATA = 1, 4
INVALID = 0x2200
TYPE_CODES = {
    "bigint": [2],
    "boolean": [4],
    "double": [7],
    "int": [9],
    "uuid": [12],
    "text": [13],
    "inet": [16],
    "list<text>": [32, 13],
    "map<text, text>": [33, 13, 13],
}

KEYSPACE, TABLE = "shop", "history"
KEY_KINDS = {"customer": "partition_key", "position": "clustering"}
COLUMNS = {
    "customer": "text",
    "position": "text",
    "address": "map<text, text>",
    "amount": "double",
    "gift": "boolean",
    "id": "bigint",
    "items": "list<text>",
    "note": "text",
    "status": "text",
}
LOCAL_NODE: dict[str, tuple[str, Any]] = {
    "cluster_name": ("text", "bench"),
    "data_center": ("text", "local"),
    "rack": ("text", "local"),
    "release_version": ("text", "3.11.2"),
    "partitioner": ("text", "org.apache.cassandra.dht.Murmur3Partitioner"),
    "rpc_address": ("inet", socket.inet_aton("127.0.0.1")),
    "host_id": ("uuid", bytes(15) + b"\1"),
    "schema_version": ("uuid", bytes(15) + b"\2"),
}


def integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)


def encode(kind: str, value: Any) -> bytes:
    match kind:
        case "text":
            return str(value).encode()
        case "list<text>":
            return integers(len(value)) + b"".join(sized(each.encode()) for each in value)
        case "map<text, text>":
            return integers(len(value)) + b"".join(sized(each.encode()) for pair in value.items() for each in pair)
        case "inet" | "uuid":
            return bytes(value)
    return struct.pack({"bigint": ">q", "boolean": ">?", "double": ">d", "int": ">i"}[kind], value)


def column_specs(columns: dict[str, str]) -> bytes:
    specs = [short_text(KEYSPACE), short_text(TABLE)]
    for name, kind in columns.items():
        specs += [short_text(name), *(code.to_bytes(2) for code in TYPE_CODES[kind])]
    return b"".join(specs)


def rows(columns: dict[str, str], values: list[list[Any]]) -> bytes:
    cells = (sized(encode(kind, value)) for row in values for kind, value in zip(columns.values(), row, strict=True))
    return integers(ROWS, ONE_TABLE, len(columns)) + column_specs(columns) + integers(len(values)) + b"".join(cells)


def query(text: str) -> tuple[int, bytes]:
    match re.findall(r"FROM ([\w.]+)", text):
        case ["system.local"]:
            columns = {name: kind for name, (kind, _) in LOCAL_NODE.items()}
            return RESULT, rows(columns, [[value for _, value in LOCAL_NODE.values()]])
        case ["system.peers" | "system.peers_v2"]:
            return RESULT, rows({"peer": "inet"}, [])
        case ["system_schema.tables"]:
            return RESULT, rows({"default_time_to_live": "int", "comment": "text"}, [[0, ""]])
        case ["system_schema.columns"]:
            columns = {
                "column_name": "text",
                "kind": "text",
                "position": "int",
                "clustering_order": "text",
                "type": "text",
            }
            return RESULT, rows(
                columns, [[name, KEY_KINDS.get(name, "regular"), 0, "asc", kind] for name, kind in COLUMNS.items()]
            )
    return ERROR, error(INVALID, "no such table")


def prepare(text: str) -> bytes:
    """Both writers name the columns in the table's order, so one statement serves for all."""
    head = integers(PREPARED) + short_text("statement")
    if text.startswith("SELECT"):
        return bytes(head + integers(0, 0, 0, ONE_TABLE, len(COLUMNS)) + column_specs(COLUMNS))
    assert re.findall(r"\w+", text.split("(")[1].split(")")[0]) == list(COLUMNS), text
    variables = integers(ONE_TABLE, len(COLUMNS), 1) + bytes(2) + column_specs(COLUMNS)
    return bytes(head + variables + integers(NO_METADATA, 0))


class Cassandra:
    def __init__(self, tally: RowTally) -> None:
        self.counter = RowCounter(tally)
        self.rows = [[encode(kind, order.get(name)) for name, kind in COLUMNS.items()] for order in ORDERS.orders]

    def insert(self, request: Any) -> None:
        request.read(request.number("H"))
        consistency, _, count = struct.unpack(">HBH", request.read(5))
        assert consistency == LOCAL_QUORUM
        cells = [request.cell() for _ in range(count)]
        shard, number = parse_position(cells[1].decode())
        customer, _, *others = self.rows[number % len(self.rows)]
        self.counter.count(shard, number, cells, [customer, position_text(shard, number).encode(), *others])

    def answer(self, opcode: int, request: Any) -> tuple[int, bytes]:
        if opcode == EXECUTE:
            self.insert(request)
            return RESULT, integers(VOID)
        if opcode == QUERY:
            return query(request.cell().decode())
        if opcode == PREPARE:
            return RESULT, prepare(request.cell().decode())
        versions = short_text("CQL_VERSION") + b"\0\1" + short_text("3.4.4")
        return {
            OPTIONS: (SUPPORTED, b"\0\2" + versions + short_text("COMPRESSION") + b"\0\0"),
            STARTUP: (AUTHENTICATE, short_text("org.apache.cassandra.auth.PasswordAuthenticator")),
            AUTH_RESPONSE: (AUTH_SUCCESS, integers(-1)),
            REGISTER: (READY, b""),
        }[opcode]

    async def serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while True:
                _, _, stream, opcode, length = HEADER.unpack(await reader.readexactly(HEADER.size))
                opcode, body = self.answer(opcode, Body(await reader.readexactly(length)))
                writer.write(HEADER.pack(0x84, 0, stream, opcode, len(body)) + body)
                await writer.drain()
