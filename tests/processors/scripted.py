"""A record processor on the bare protocol. It appends all that it is sent to FOLDER/messages, and a test gives it
its behaviour in FOLDER/script.py, as functions that are named after the actions and can use what is defined here."""

import json
import os
import sys
from pathlib import Path

folder = Path(sys.argv[1])
journal = os.open(folder / "messages", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
shard = None


def note(entry):
    os.write(journal, json.dumps({"pid": os.getpid(), "shard": shard, **entry}).encode() + b"\n")


def say(message):
    os.write(1, b"\n" + json.dumps(message).encode() + b"\n")


def hear():
    global shard
    line = sys.stdin.buffer.readline()
    message = json.loads(line) if line else {"action": "end of input"}
    shard = message.get("shardId", shard)
    note({"message": message})
    return message


def checkpoint(sequence=None, sub=None):
    say({"action": "checkpoint", "sequenceNumber": sequence, "subSequenceNumber": sub})
    return hear()["error"]


def first_time(name):
    """True once, among all the processes of a test."""
    try:
        (folder / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def processRecords(message):
    checkpoint()


shardEnded = shutdownRequested = processRecords

exec((folder / "script.py").read_text())
while (received := hear())["action"] != "end of input":
    globals().get(received["action"], lambda _: None)(received)
    say({"action": "status", "responseFor": received["action"]})
