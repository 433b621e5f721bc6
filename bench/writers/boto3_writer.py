"""The benchmark's producer on boto3: one call of 500 records at a time. Takes STREAM STOP_FILE."""

import os
import sys
import time

import boto3

stream, stop_file = sys.argv[1:]
kinesis = boto3.client("kinesis")
filler = b"x" * 92
sent = 0

while not os.path.exists(stop_file):
    entries = [
        {"Data": number.to_bytes(8) + filler, "PartitionKey": f"customer-{number % 100_000}"}
        for number in range(sent, sent + 500)
    ]
    while (reply := kinesis.put_records(StreamName=stream, Records=entries))["FailedRecordCount"]:
        entries = [entry for entry, result in zip(entries, reply["Records"], strict=True) if "ErrorCode" in result]
        time.sleep(0.1)
    sent += 500
print("sent", sent)
