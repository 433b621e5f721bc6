"""How each reader and writer is started, and with which settings."""

import compileall
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from cases import Case, WriteCase
from harness.aws.environment import NOWHERE, REGION
from harness.base.processes import BUILD, PROGRAM, Process
from harness.consumer.multilang import write_properties
from harness.fleet.java import JAVA, LOOPBACK_ONLY, PEERS
from replay.changes import ChangeWorkload
from replay.dynamodb_streams import TABLE_STREAM_ARN
from replay.kinesis import STREAM
from replay.server import issue_certificates

WORKER = "bench"
PYTHON_READER = Path(__file__).with_name("readers") / "reader.py"
WRITERS = Path(__file__).with_name("writers")
# The serial collector takes the least CPU and memory, and KCL's documents give 200 ms as the shortest pause.
JVM_FLAGS = [
    "-XX:+UseSerialGC",
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
BACKLOG_PAUSE_MILLIS = 200
IDLE_PAUSE_MILLIS = 1000
# The default at AWS's own endpoints, which the replay stands for.
AS_AT_AWS = "kinesisEncoding=CBOR"
SMALL_HEAP = "-Xmx256m"
# The KPL leaves back-pressure to its caller. This is the limit in its sample.
KPL_MAX_OUTSTANDING = 5000


def heap(case: Case) -> str:
    return "-Xmx1g" if case.shards > 4 and case.traffic == "backlog" else SMALL_HEAP


def peer_classpath(peer: str) -> str:
    return f"{PEERS / peer / 'classes'}:{(PEERS / peer / 'classpath').read_text()}"


class Launcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = issue_certificates(folder)
        (wheel,) = Path(__file__).parents[1].glob(f"dist/tailrace-*_{platform.machine()}.whl")
        shutil.unpack_archive(wheel, folder / "wheel", "zip")
        compileall.compile_dir(folder / "wheel", quiet=1)  # As pip does.
        self.trust_store = folder / "trust.p12"
        store = ["-keystore", str(self.trust_store), "-storepass", "replay"]
        command = [str(JAVA.with_name("keytool")), "-importcert", "-noprompt", "-file", str(self.authority), *store]
        subprocess.run(command, check=True, capture_output=True)

    def java(self, case: Case, classpath: str, *arguments: object) -> list[object]:
        trust = [f"-Djavax.net.ssl.trustStore={self.trust_store}", "-Djavax.net.ssl.trustStorePassword=replay"]
        return [JAVA, heap(case), *JVM_FLAGS, *LOOPBACK_ONLY, *trust, "-cp", classpath, *arguments]

    def properties(self, case: Case, aws: Any, app: str, reports: Path) -> object:
        return write_properties(
            self.folder / f"{app}.properties",
            executableName=f"{sys.executable} {PYTHON_READER} {reports}",
            streamName=STREAM,
            applicationName=app,
            workerIdentifier=WORKER,
            AwsCredentialsProvider="DefaultCredentialsProvider",
            regionName=REGION,
            kinesisEndpoint=aws.kinesis,
            dynamoDBEndpoint=aws.dynamodb,
            initialPositionInStream="TRIM_HORIZON",
            retrievalMode=case.mode,
            idleTimeBetweenReadsInMillis=BACKLOG_PAUSE_MILLIS,
            shardSyncIntervalMillis=1000,
            metricsLevel="NONE",
            disableWorkerMetrics="true",
            **{"cloudWatchClient.endpointOverride": NOWHERE},
        )

    def command(self, reader: str, case: Case, aws: Any, app: str, reports: Path, worker: str) -> list[object]:
        match reader:
            case "ours" if isinstance(case.workload, ChangeWorkload):
                return [BUILD / "bin/bench_reader", TABLE_STREAM_ARN, app]
            case "ours, typed":
                return [BUILD / "bin/bench_reader", "--parse-changes", TABLE_STREAM_ARN, app]
            case "ours":
                # Where CPU is compared, it pays for a call every 3 s as the peers do. Elsewhere renewals checkpoint.
                checkpoints = (
                    ["checkpointMode=explicit"] if case.traffic == "backlog" and "java" in case.readers else []
                )
                return [BUILD / "bin/bench_reader", STREAM, app, f"retrievalMode={case.mode}", AS_AT_AWS, *checkpoints]
            case "our Python":
                mode = "explicit" if "kcl-rs" in case.readers else "automatic"
                return [sys.executable, PYTHON_READER.with_name("our_reader.py"), reports, STREAM, app, mode]
            case "floor":
                pause = 0 if case.traffic == "backlog" else IDLE_PAUSE_MILLIS
                return [BUILD / "bin/bench_floor", aws.kinesis, self.authority, case.shards, case.mode, pause]
            case "java":
                pause = BACKLOG_PAUSE_MILLIS if case.traffic == "backlog" else IDLE_PAUSE_MILLIS
                return self.java(case, peer_classpath("bench"), "Reader", STREAM, app, case.mode, pause, worker)
            case "java adapter":
                arguments = [TABLE_STREAM_ARN, app, BACKLOG_PAUSE_MILLIS, worker]
                return self.java(case, peer_classpath("bench-adapter"), "ChangeReader", *arguments)
            case "kcl-rs":
                return [sys.executable, PYTHON_READER, reports, STREAM, app, worker]
            case "our daemon":
                return [PROGRAM, "multilang", self.properties(case, aws, app, reports), "--set", AS_AT_AWS]
            case "java daemon":
                classpath = (BUILD / "java-daemon.classpath").read_text()
                main = "software.amazon.kinesis.multilang.MultiLangDaemon"
                return self.java(case, classpath, main, "--properties-file", self.properties(case, aws, app, reports))
        raise ValueError(reader)

    def start(
        self, reader: str, case: Case, aws: Any, app: str, *settings: str, worker: str = WORKER
    ) -> tuple[Any, Path]:
        """Returns the process, and the file that its Python reports to. `settings` are for our library alone."""
        reports = self.folder / f"{app}.reports"
        reports.touch()
        environment = aws.environment(SSL_CERT_FILE=self.authority, PYTHONPATH=self.folder / "wheel")
        return Process(
            reader, [*self.command(reader, case, aws, app, reports, worker), *settings], environment
        ), reports

    def writer_command(self, writer: str, case: WriteCase, stop_file: Path) -> list[object]:
        arguments = [STREAM, stop_file, "aggregated" if case.aggregated else "plain"]
        match writer:
            case "ours":
                return [BUILD / "bin/bench_writer", *arguments]
            case "our Python":
                return [sys.executable, WRITERS / "our_writer.py", *arguments]
            case "kpl":
                # It unpacks its native program into the temporary folder.
                flags = [SMALL_HEAP, *JVM_FLAGS, *LOOPBACK_ONLY, f"-Djava.io.tmpdir={self.folder}"]
                return [JAVA, *flags, "-cp", peer_classpath("kpl"), "Writer", *arguments, KPL_MAX_OUTSTANDING]
            case "boto3":
                return [sys.executable, WRITERS / "boto3_writer.py", STREAM, stop_file]
        raise ValueError(writer)

    def start_writer(self, writer: str, case: WriteCase, aws: Any, stop_file: Path) -> Any:
        """It writes until `stop_file` exists, waits for every outcome, and prints how many records it has sent."""
        trust = {"SSL_CERT_FILE": self.authority, "AWS_CA_BUNDLE": self.authority}
        environment = aws.environment(**trust, PYTHONPATH=self.folder / "wheel")
        return Process(writer, self.writer_command(writer, case, stop_file), environment)
