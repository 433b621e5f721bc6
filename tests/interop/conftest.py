import os
import sys
from pathlib import Path

import pytest

from harness.processes import BUILD, Process

PEER = BUILD / "java-peer"
JAVA = Path(os.environ.get("TAILRACE_JAVA", Path(sys.prefix).with_name("java"))) / "bin/java"
JVM_FLAGS = [
    "-Xmx256m",
    "-Dfile.encoding=UTF-8",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Daws.cborEnabled=false",  # The local Kinesis gets CBOR wrong.
    # A second guard beside disableWorkerMetrics: any plain HTTP call to another host goes to a closed local port.
    "-Dhttp.proxyHost=127.0.0.1",
    "-Dhttp.proxyPort=1",
    "-Dhttp.nonProxyHosts=127.0.0.1",
]


@pytest.fixture
def java(aws, tailrace):
    """Starts a Java KCL worker. It joins `tailrace.processes`, and so the ledger."""
    if not (JAVA.exists() and (PEER / "classes/Peer.class").exists()):
        pytest.skip("Java KCL is not installed: run `make interop`")
    classpath = f"{PEER / 'classes'}:{(PEER / 'classpath').read_text()}"

    def start(stream, app, name, strategy="LEASE_COUNT_BASED", **properties):
        defined = [f"-D{key}={value}" for key, value in (properties | {"strategy": strategy}).items()]
        command = [JAVA, *JVM_FLAGS, *defined, "-cp", classpath, "Peer", stream, app, name]
        return tailrace.adopt(Process(name, command, aws.environment()))

    return start
