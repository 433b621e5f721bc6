"""A real Apache Cassandra, as `make cassandra` fetches it. It wants a password, and takes TLS or not on one port."""

import contextlib
import datetime
import ipaddress
import json
import uuid

from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.policies import RoundRobinPolicy
from cassandra.query import dict_factory
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

from harness.aws.servers import free_port, serve
from harness.base.processes import BUILD
from harness.base.waiting import wait_for
from harness.fleet.java import JAVA, PATIENCE

CLASSPATH = BUILD / "cassandra.classpath"
USER = PASSWORD = "cassandra"
SIGN_IN, SECRET = [f"--username={USER}"], {"TAILRACE_CQL_PASSWORD": PASSWORD}
KEYSPACE = "tests"
READINGS = "site text, shard int, reading_id bigint, value double, PRIMARY KEY ((site, shard), reading_id)"
OPENED = {
    "java.base": "java.io java.lang java.lang.reflect java.math java.net java.nio java.util java.util.concurrent "
    "java.util.concurrent.atomic jdk.internal.loader jdk.internal.math jdk.internal.misc jdk.internal.module "
    "jdk.internal.ref jdk.internal.reflect jdk.internal.util.jar sun.nio.ch",
    "java.management.rmi": "com.sun.jmx.remote.internal.rmi",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "java.sql": "java.sql",
    "jdk.management": "com.sun.management.internal",
}
ONLY_WARNINGS = """<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%m%n</pattern></encoder></appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>"""


def as_payloads(records):
    return [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]


def make_certificate(folder):
    """One that is its own authority, for 127.0.0.1 and not for localhost."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test server")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    (folder / "ca.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    lock = serialization.BestAvailableEncryption(PASSWORD.encode())
    (folder / "key.p12").write_bytes(pkcs12.serialize_key_and_certificates(b"server", key, certificate, None, lock))


def command(folder, port):
    storage_port = free_port()
    seeds = {"class_name": "org.apache.cassandra.locator.SimpleSeedProvider"}
    keystore = {"keystore": str(folder / "key.p12"), "keystore_password": PASSWORD, "store_type": "PKCS12"}
    settings = {
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10s",
        "listen_address": "127.0.0.1",
        "rpc_address": "127.0.0.1",
        "storage_port": storage_port,
        "native_transport_port": port,
        "seed_provider": [seeds | {"parameters": [{"seeds": f"127.0.0.1:{storage_port}"}]}],
        "authenticator": "PasswordAuthenticator",
        "authorizer": "CassandraAuthorizer",
        "client_encryption_options": {"enabled": True, "optional": True} | keystore,
        "auto_snapshot": False,
    }
    (folder / "cassandra.yaml").write_text(json.dumps(settings))
    (folder / "logback.xml").write_text(ONLY_WARNINGS)
    properties = {
        "cassandra.config": (folder / "cassandra.yaml").as_uri(),
        "cassandra.storagedir": folder,
        "cassandra-foreground": "yes",
        "cassandra.skip_wait_for_gossip_to_settle": 0,
        "cassandra.superuser_setup_delay_ms": 0,
        "cassandra.unsafesystem": "true",
        "logback.configurationFile": folder / "logback.xml",
    }
    classpath = CLASSPATH.read_text()
    return [
        JAVA,
        *("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
        "-javaagent:" + next(jar for jar in classpath.split(":") if "/jamm-" in jar),
        *(f"--add-opens={module}/{each}=ALL-UNNAMED" for module, names in OPENED.items() for each in names.split()),
        *(f"-D{name}={value}" for name, value in properties.items()),
        *("-cp", classpath, "org.apache.cassandra.service.CassandraDaemon"),
    ]


def connect(port):
    """A session of the Python driver, or None if the server is not ready."""
    profile = ExecutionProfile(RoundRobinPolicy(), row_factory=dict_factory, request_timeout=60)
    cluster = Cluster(
        ["127.0.0.1"],
        port,
        auth_provider=PlainTextAuthProvider(USER, PASSWORD),
        protocol_version=4,
        compression=False,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        schema_metadata_enabled=False,
        token_metadata_enabled=False,
    )
    with contextlib.suppress(NoHostAvailable):
        return cluster.connect()


class Cassandra:
    def __init__(self, port, ca_bundle, session):
        self.port = port
        self.ca_bundle = ca_bundle
        self.session = session
        self.execute = session.execute

    def create_keyspace(self, name):
        replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
        self.execute(f"CREATE KEYSPACE IF NOT EXISTS {name} WITH replication = {replication}")

    def create_table(self, columns, options=""):
        name = f"t{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE TABLE {name} ({columns}) {options}")
        return name

    def rows(self, table):
        return list(self.execute(f"SELECT * FROM {table}"))

    def url(self, table, port=None):
        return f"keyspaces://127.0.0.1:{port or self.port}/{KEYSPACE}/{table}"


@contextlib.contextmanager
def start_cassandra(folder):
    port = free_port()
    make_certificate(folder)
    with serve(port, command(folder, port), patience=PATIENCE):
        session = wait_for("Cassandra to take its password", lambda: connect(port), PATIENCE, interval=1)
        with session.cluster:
            server = Cassandra(port, folder / "ca.pem", session)
            server.create_keyspace(KEYSPACE)
            session.set_keyspace(KEYSPACE)
            yield server
