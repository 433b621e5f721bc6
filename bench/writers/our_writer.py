"""The benchmark's producer on our Python package. Takes STREAM STOP_FILE plain|aggregated."""

import os
import sys

import tailrace

stream, stop_file, mode = sys.argv[1:]
filler = b"x" * 92
sent = 0

with tailrace.Producer(stream, aggregate=mode == "aggregated") as producer:
    while not os.path.exists(stop_file):
        for number in range(sent, sent + 500):
            producer.send(number.to_bytes(8) + filler, key=f"customer-{number % 100_000}")
        sent += 500
print("sent", sent)
