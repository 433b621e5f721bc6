"""Lands a stream in Cassandra with its Python driver. Takes STREAM PORT KEYSPACE.TABLE CA_BUNDLE USER PASSWORD."""

import json
import ssl
import sys

from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.concurrent import execute_concurrent_with_args
from cassandra.policies import RoundRobinPolicy
from stream_pages import pages, position

COLUMNS = ["customer", "position", "address", "amount", "gift", "id", "items", "note", "status"]
IN_FLIGHT = 256

stream, port, table, ca_bundle, user, password = sys.argv[1:]
profile = ExecutionProfile(RoundRobinPolicy(), consistency_level=ConsistencyLevel.LOCAL_QUORUM)
session = Cluster(
    ["127.0.0.1"],
    int(port),
    ssl_context=ssl.create_default_context(cafile=ca_bundle),
    auth_provider=PlainTextAuthProvider(user, password),
    protocol_version=4,
    execution_profiles={EXEC_PROFILE_DEFAULT: profile},
    schema_metadata_enabled=False,
    token_metadata_enabled=False,
).connect()
insert = session.prepare(f"INSERT INTO {table} ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))})")

for shard, records in pages(stream):
    rows = (json.loads(record["Data"]) | {"position": position(stream, shard, record)} for record in records)
    execute_concurrent_with_args(session, insert, rows, concurrency=IN_FLIGHT)
