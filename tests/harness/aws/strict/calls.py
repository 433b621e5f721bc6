"""What the layers do with calls and replies of the JSON services."""

import dataclasses
import json

from harness.aws.proxy import Reply


class Refusal(Exception):
    def __init__(self, code, message, throttled=False, **more):
        super().__init__(code, message)
        self.reply = Reply.of({"__type": code, "message": message, **more}, 400)
        self.throttled = throttled


def with_request(call, request):
    return dataclasses.replace(call, body=json.dumps(request).encode())


def ask(call, forward, operation, **request):
    """Makes a call of our own to the same service. Returns its document, or None if it was refused."""
    service = call.headers["x-amz-target"].rpartition(".")[0]
    other = dataclasses.replace(call, headers=call.headers | {"x-amz-target": f"{service}.{operation}"})
    reply = forward(with_request(other, request))
    return json.loads(reply.body) if reply.status == 200 else None


def edited(reply, edit):
    """The reply after `edit` has changed its document in place. An error passes as it is."""
    if reply.status != 200:
        return reply
    document = json.loads(reply.body)
    edit(document)
    return Reply.of(document)


def stream_of(request):
    arn = request.get("StreamARN") or request.get("ConsumerARN") or ""
    return request.get("StreamName") or arn.partition(":stream/")[2].partition("/")[0]


def table_name(name_or_arn):
    return name_or_arn.rpartition(":table/")[2].partition("/")[0]
