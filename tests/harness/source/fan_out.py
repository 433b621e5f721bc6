"""SubscribeToShard over HTTP/2, made from another server's GetRecords. No emulator serves it as Kinesis does."""

import contextlib
import dataclasses
import itertools
import json
import socket
import struct
import threading
import time
import zlib

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from harness.aws.proxy import HOP_HEADERS, Call, Proxy, Reply


def frame(headers, payload):
    encoded = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(encoded) + len(payload), len(encoded))
    covered = prelude + struct.pack(">I", zlib.crc32(prelude)) + encoded + payload
    return covered + struct.pack(">I", zlib.crc32(covered))


def event(kind, document):
    headers = {":message-type": "event", ":event-type": kind, ":content-type": "application/x-amz-json-1.1"}
    return frame(headers, json.dumps(document).encode())


def exception(kind):
    headers = {":message-type": "exception", ":exception-type": kind, ":content-type": "application/x-amz-json-1.1"}
    return frame(headers, b'{"message": "ended by the test server"}')


class RefusedError(Exception):
    """Its argument is the type of the error."""


class Connection:
    """One HTTP/2 connection. Each request is answered on a thread of its own, within the client's windows."""

    def __init__(self, server, peer):
        self.server = server
        self.peer = peer
        self.http = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.changed = threading.Condition()
        self.open = True

    def serve(self):
        calls = {}
        self.peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.http.initiate_connection()
        try:
            while data := self.peer.recv(65536):
                with self.speaking():
                    for happening in self.http.receive_data(data):
                        self.handle(happening, calls)
        finally:
            with self.changed:
                self.open = False
                self.changed.notify_all()

    def handle(self, happening, calls):
        if isinstance(happening, h2.events.RequestReceived):
            headers = {name: value for name, value in happening.headers if not name.startswith(":")}
            calls[happening.stream_id] = Call("POST", "/", headers, b"", self.peer.getpeername())
        elif isinstance(happening, h2.events.DataReceived):
            calls[happening.stream_id].body += happening.data
            self.http.acknowledge_received_data(happening.flow_controlled_length, happening.stream_id)
        elif isinstance(happening, h2.events.StreamEnded):
            arguments = (happening.stream_id, calls.pop(happening.stream_id))
            threading.Thread(target=self.respond, args=arguments, daemon=True).start()
        elif isinstance(happening, h2.events.ConnectionTerminated):
            # GOAWAY lets open streams finish, and the JavaScript SDK relies on that, but h2 would send nothing more.
            self.http.state_machine.state = h2.connection.ConnectionState.SERVER_OPEN

    @contextlib.contextmanager
    def speaking(self):
        with self.changed:
            yield
            self.peer.sendall(self.http.data_to_send())
            self.changed.notify_all()

    def respond(self, stream, call):
        with contextlib.suppress(OSError, h2.exceptions.ProtocolError):  # The client has gone.
            reply = self.server.answer(call)
            if reply is None:
                return self.peer.shutdown(socket.SHUT_RDWR)
            headers = [(name, value) for name, value in reply.headers.items() if name not in HOP_HEADERS]
            with self.speaking():
                self.http.send_headers(stream, [(":status", str(reply.status)), *headers])
            for piece in [reply.body] if isinstance(reply.body, bytes) else reply.body:
                self.send(stream, memoryview(piece))
            with self.speaking():
                self.http.end_stream(stream)

    def send(self, stream, data):
        while data:
            with self.speaking():
                self.changed.wait_for(lambda: not self.open or self.http.local_flow_control_window(stream) > 0)
                if not self.open:
                    raise ConnectionResetError
                size = min(self.http.local_flow_control_window(stream), self.http.max_outbound_frame_size)
                self.http.send_data(stream, bytes(data[:size]))
            data = data[size:]


class FanOut(Proxy):
    """A `Proxy` that also speaks HTTP/2. The body of SubscribeToShard's reply is an iterator of frames."""

    def __init__(self, upstream, life=300.0, exclusive_for=5.0, heartbeat=1.0, records_per_event=10_000):
        super().__init__(upstream)
        self.upstream, self.forward = self.forward, self.subscribe_or_forward
        self.life = life
        self.exclusive_for = exclusive_for
        self.heartbeat = heartbeat
        self.records_per_event = records_per_event
        self.subscribed_at = {}
        # A continuation number need not name a record, and here none does.
        self.numbers = itertools.count(10**60)
        self.places = {}

    def finish_request(self, request, client_address):
        if request.recv(3, socket.MSG_PEEK | socket.MSG_WAITALL) == b"PRI":
            Connection(self, request).serve()
        else:
            super().finish_request(request, client_address)

    def ask(self, call, operation, **request):
        headers = call.headers | {"x-amz-target": f"Kinesis_20131202.{operation}"}
        reply = self.upstream(dataclasses.replace(call, headers=headers, body=json.dumps(request).encode()))
        document = json.loads(reply.body)
        if reply.status != 200:
            raise RefusedError(document["__type"])
        return document

    def subscribe_or_forward(self, call):
        if call.operation != "SubscribeToShard":
            return self.upstream(call)
        try:
            return Reply(self.subscribe(call), headers={"content-type": "application/vnd.amazon.eventstream"})
        except RefusedError as refusal:
            return Reply.of({"__type": refusal.args[0], "message": "refused by the test server"}, 400)

    def check_consumer(self, call):
        described = self.ask(call, "DescribeStreamConsumer", ConsumerARN=call.json["ConsumerARN"])
        if described["ConsumerDescription"]["ConsumerStatus"] != "ACTIVE":
            raise RefusedError("ResourceNotFoundException")

    def subscribe(self, call):
        self.check_consumer(call)
        consumer, shard, start = (call.json[name] for name in ("ConsumerARN", "ShardId", "StartingPosition"))
        names = {"Type": "ShardIteratorType", "SequenceNumber": "StartingSequenceNumber", "Timestamp": "Timestamp"}
        place = self.places.get(start.get("SequenceNumber")) or {names[name]: value for name, value in start.items()}
        iterator = self.ask(call, "GetShardIterator", StreamName=consumer.split("/")[1], ShardId=shard, **place)
        with self.lock:
            now = time.monotonic()
            if now < self.subscribed_at.get((consumer, shard), float("-inf")) + self.exclusive_for:
                raise RefusedError("ResourceInUseException")
            self.subscribed_at[consumer, shard] = now
        return self.frames(call, place, iterator["ShardIterator"], (consumer, shard), now)

    def frames(self, call, place, iterator, key, began):
        yield event("initial-response", {})
        heartbeat_at = 0
        while iterator and time.monotonic() < began + self.life:
            try:
                if self.subscribed_at[key] != began:
                    raise RefusedError("ResourceInUseException")
                read = self.ask(call, "GetRecords", ShardIterator=iterator, Limit=self.records_per_event)
                iterator, records = read.get("NextShardIterator"), read["Records"]
                if iterator and not records and time.monotonic() < heartbeat_at:
                    time.sleep(0.25)
                    continue
                self.check_consumer(call)
            except RefusedError as refusal:
                yield exception(refusal.args[0])
                return
            document = {"Records": records, "MillisBehindLatest": read["MillisBehindLatest"]}
            if records:
                last = records[-1]["SequenceNumber"]
                place = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "StartingSequenceNumber": last}
            if iterator:
                document["ContinuationSequenceNumber"] = number = str(next(self.numbers))
                self.places[number] = place
            else:
                document["ChildShards"] = read["ChildShards"]
            yield event("SubscribeToShardEvent", document)
            heartbeat_at = time.monotonic() + self.heartbeat
