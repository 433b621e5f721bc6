"""Applications for the multilang daemon, ours or Java's."""

import json
import re
import sys
import textwrap
from pathlib import Path

from harness.base.waiting import wait_for

PROCESSORS = Path(__file__).parents[2] / "processors"


def write_properties(path, **properties):
    """A value of None leaves the key out."""
    path.write_text("".join(f"{key} = {value}\n" for key, value in properties.items() if value is not None))
    return path


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children_of(daemon):
    """The process that the daemon's log last named for each shard."""
    return {shard: int(pid) for pid, shard in re.findall(r"started process (\d+) for (\S+)", daemon.log)}


class Scripted:
    """An application whose processor is processors/scripted.py."""

    def __init__(self, folder, stream, application):
        self.folder = folder
        self.stream = stream
        self.application = application
        self.command = f"{sys.executable} -IS {PROCESSORS / 'scripted.py'} {folder}"

    def properties(self, script="", **changes):
        """Writes the script and the properties file, and returns the path of that."""
        (self.folder / "script.py").write_text(textwrap.dedent(script))
        standard = {
            "executableName": self.command,
            "streamName": self.stream,
            "applicationName": self.application,
            "AwsCredentialsProvider": "DefaultCredentialsProvider",
            "initialPositionInStream": "TRIM_HORIZON",
            "retrievalMode": "POLLING",
            "idleTimeBetweenReadsInMillis": 200,
            "taskBackoffTimeMillis": 50,
        }
        return write_properties(self.folder / "app.properties", **(standard | changes))

    def entries(self):
        journal = self.folder / "messages"
        return [json.loads(line) for line in journal.read_bytes().split(b"\n")[:-1]] if journal.exists() else []

    def notes(self, name):
        return [entry[name] for entry in self.entries() if name in entry]

    def messages(self, action=None, shard=None):
        received = [
            entry["message"] for entry in self.entries() if "message" in entry and shard in (None, entry["shard"])
        ]
        return [message for message in received if action in (None, message["action"])]

    def actions(self, shard=None):
        return [message["action"] for message in self.messages(shard=shard)]

    def records(self, shard=None):
        return [record for message in self.messages("processRecords", shard) for record in message["records"]]

    def wait_for(self, action, count=1, shard=None, timeout=60):
        def missing():
            return f"{count} of {action}, after {self.actions(shard)}"

        wait_for(missing, lambda: len(self.messages(action, shard)) >= count, timeout)
