"""Imports and uses the packages named, in that order, and then uses each again. Takes STREAM BUCKET FLAGS NAME..."""

import os
import sys

stream, bucket, flags, *names = sys.argv[1:]


def use_tailrace():
    import tailrace

    (batch,) = tailrace.Consumer(stream, start="oldest", stop_when_caught_up=True)
    assert batch[0].data == b"hello"
    try:
        list(tailrace.Consumer("missing"))
    except tailrace.NotFoundError:
        return
    raise AssertionError("no exception came through")


def use_pyarrow():
    from pyarrow import fs

    s3 = fs.S3FileSystem(
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        region=os.environ["AWS_REGION"],
        endpoint_override=os.environ["AWS_ENDPOINT_URL_S3"],
    )
    with s3.open_output_stream(f"{bucket}/object") as output:
        output.write(b"hello")
    assert s3.open_input_stream(f"{bucket}/object").read() == b"hello"


def use_awscrt():
    from awscrt import crypto, io

    digest = crypto.Hash.sha256_new()
    digest.update(b"abc")
    assert digest.digest().hex().startswith("ba7816bf")
    io.ClientTlsContext(io.TlsContextOptions())


def use_psycopg():
    import psycopg

    assert psycopg.pq.__impl__ == "binary"
    try:
        psycopg.connect("host=127.0.0.1 port=1 sslmode=require")
    except psycopg.OperationalError:
        return
    raise AssertionError("it connected")


sys.setdlopenflags(os.RTLD_NOW | getattr(os, flags))
for name in names * 2:
    globals()[f"use_{name}"]()
    print(name)
