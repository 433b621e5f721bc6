"""Runs the program, to its end or in the background."""

import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness.base.waiting import wait_for

BUILD = Path(os.environ.get("TAILRACE_BUILD", Path(__file__).parents[3] / "build"))
PROGRAM = BUILD / "bin/tailrace"
SANITIZED = BUILD.name in ("asan", "tsan")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")

# Shares leases evenly whatever the machine's load, and polls as often as Kinesis allows.
EVEN = {"leaseAssignmentStrategy": "LEASE_COUNT_BASED", "idleTimeBetweenReadsInMillis": 200}


def check_for_sanitizer_report(log):
    assert not SANITIZER_REPORT.search(log), f"a sanitizer reported:\n{log}"


def set_flags(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


class Process:
    """A process in the background. Unless `read` is false, its whole lines are collected as they come.

    Its log is its stderr. With `logs_to_stdout` that takes in stdout too, and no lines are collected.
    """

    def __init__(self, name, command, environment, read=True, logs_to_stdout=False):
        self.name = name
        self.lines = []  # Pairs of the monotonic time and the line.
        self.log_file = tempfile.NamedTemporaryFile(prefix="tailrace-log-")  # noqa: SIM115 (close() does it)
        self.started = time.monotonic()
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self.log_file if logs_to_stdout else subprocess.PIPE,
            stderr=self.log_file,
        )
        self.reader = threading.Thread(target=self._read, daemon=True)
        if read and not logs_to_stdout:
            self.reader.start()

    def _read(self):
        for line in self.popen.stdout:
            if line.endswith(b"\n"):  # SIGKILL can cut the last one short.
                self.lines.append((time.monotonic(), line[:-1]))

    @property
    def log(self):
        return Path(self.log_file.name).read_text(errors="replace")

    @property
    def output(self):
        return [line for _, line in self.lines[:]]

    @property
    def records(self):
        return [json.loads(line) for line in self.output]

    @property
    def running(self):
        return self.popen.poll() is None

    def status_field(self, name):
        """A number from /proc/PID/status, such as Threads or VmHWM (in KiB)."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(re.search(rf"^{name}:\s+(\d+)", status, re.MULTILINE)[1])

    def wait_for_lines(self, count):
        def arrived():
            assert self.running or self.reader.is_alive() or len(self.lines) >= count, f"{self.name} ended:\n{self.log}"
            return len(self.lines) >= count

        wait_for(lambda: f"{count} lines from {self.name}, which gave {len(self.lines)}", arrived)

    def wait(self, timeout=60):
        code = self.popen.wait(timeout)
        if self.reader.is_alive():
            self.reader.join()
        return code

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        code = self.wait()
        assert code == 0, f"{self.name} exited with {code}:\n{self.log}"

    def kill(self):
        self.popen.kill()
        self.wait()

    def pause(self):
        self.popen.send_signal(signal.SIGSTOP)

    def resume(self):
        self.popen.send_signal(signal.SIGCONT)

    def close(self):
        """Ends the process and returns its log."""
        self.kill()
        if self.popen.stdout:
            self.popen.stdout.close()
        with self.log_file:
            return self.log


class Tailrace:
    """Runs the program against `aws`. On leaving its context, ends what it started and fails on a sanitizer report."""

    def __init__(self, aws, show_logs=False):
        self.aws = aws
        self.show_logs = show_logs
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        logs = [(process.name, process.close()) for process in self.processes]
        if failure or self.show_logs:
            for name, log in logs:
                print(f"--- log of {name} ---\n{log}")
        for _, log in logs:
            check_for_sanitizer_report(log)

    def run(self, *arguments, stdin=b"", code=0, aws=None, env=None, timeout=90):
        """Runs to the end and checks the exit code, unless `code` is None. Stdout is bytes and stderr is text."""
        command = [str(word) for word in (PROGRAM, *arguments)]
        environment = (aws or self.aws).environment(**(env or {}))
        result = subprocess.run(command, input=stdin, env=environment, capture_output=True, timeout=timeout)
        result.stderr = result.stderr.decode(errors="replace")
        check_for_sanitizer_report(result.stderr)
        assert code in (None, result.returncode), f"{command[1:]} exited with {result.returncode}:\n{result.stderr}"
        return result

    def start(self, *arguments, name="tailrace", aws=None, env=None, read=True):
        return self.adopt(Process(name, [PROGRAM, *arguments], (aws or self.aws).environment(**(env or {})), read))

    def adopt(self, process):
        self.processes.append(process)
        return process

    def worker(self, stream, app, name, start="oldest", settings=None, **options):
        """Starts one worker of a fleet, printing JSON lines."""
        flags = ["--app", app, "--worker-id", name, "--from", start, "--format", "json", *set_flags(settings or {})]
        return self.start("consume", stream, *flags, name=name, **options)

    def status(self, app, *flags):
        return json.loads(self.run("status", app, "--json", *flags).stdout)
