"""Reads an item that Tailrace's item store wrote, following docs/large-item-format.md.

Items and keys are in the typed form of boto3's low-level client. Reading zstd needs the `backports.zstd` package.
"""

import base64
import hashlib
import json
import time
import zlib
from collections import Counter
from typing import Any

Item = dict[str, Any]
FIVE_YEARS = 5 * 365.2425 * 86400
MAX_MISSES = 7
SIGNATURES = (b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd")


def read_item(dynamodb: Any, s3: Any, table: str, key: Item) -> Item | None:
    def get(wanted: Item) -> Item | None:
        found: Item | None = dynamodb.get_item(TableName=table, Key=wanted, ConsistentRead=True).get("Item")
        return found

    def stored_bytes(head: Item, manifest: Item, name: str, entry: Item) -> bytes | None:
        if entry["form"]["S"] == "compressed":
            return bytes(head[name]["B"])
        if entry["form"]["S"] == "offloaded":
            try:
                return bytes(s3.get_object(Bucket=entry["bucket"]["S"], Key=entry["object"]["S"])["Body"].read())
            except s3.exceptions.NoSuchKey:
                return None
        part, sort_key, pieces = entry["part"]["S"], manifest["sortKey"]["S"], []
        partition = key
        if "format" in entry:
            (partition_key,) = key.keys() - {sort_key}
            partition = {partition_key: generation_key(key[partition_key], part.partition("-")[0])}
        for index in range(int(entry["chunks"]["N"])):
            chunk = get(partition | {sort_key: text_like(key[sort_key], f"~tailrace#{part}#{index:04}")})
            if chunk is None:
                return None
            pieces.append(chunk["_tailrace_data"]["B"])
        return b"".join(pieces)

    def has_expired(head: Item, ttl_name: str | None) -> bool:
        if not ttl_name or not 0 < time.time() - float(head.get(ttl_name, {}).get("N", 0)) < FIVE_YEARS:
            return False
        ttl = dynamodb.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
        return ttl["TimeToLiveStatus"] in ("ENABLING", "ENABLED") and ttl["AttributeName"] == ttl_name

    misses: Counter[str] = Counter()
    while (head := get(key)) and "_tailrace" in head:
        manifest = head.pop("_tailrace")["M"]
        if manifest["format"]["N"] not in ("1", "2"):
            raise ValueError("the item has a newer format")
        has_chunks = any(
            int(entry["M"].get("chunks", {}).get("N", 0)) for entry in manifest["attributes"]["M"].values()
        )
        if has_chunks and has_expired(head, manifest.get("ttl", {}).get("S")):
            return None
        if missed := misses[manifest["id"]["S"]]:
            if missed == MAX_MISSES:
                raise ValueError("a part of the item is lost")
            time.sleep(0.05 * 2**missed)
        for name, entry in manifest["attributes"]["M"].items():
            if is_overwritten(head, name, entry["M"]):
                continue
            stored = stored_bytes(head, manifest, name, entry["M"])
            if stored is None:
                misses[manifest["id"]["S"]] += 1
                break
            head[name] = decode(stored, entry["M"])
        else:
            rest: Item = head.pop("_tailrace_rest", {"M": {}})["M"]
            return rest | head
    return head


def text_like(value: Item, text: str) -> Item:
    return {"S": text} if "S" in value else {"B": text.encode()}


def generation_key(value: Item, generation: str) -> Item:
    if "N" in value:
        return {"N": f"0.{generation:0>120}".rstrip("0")}
    return text_like(value, f"~tailrace#{generation}")


def is_overwritten(head: Item, name: str, entry: Item) -> bool:
    """Whether another client has set or removed the attribute."""
    if name == "_tailrace_rest":
        return False
    if entry["form"]["S"] == "compressed":
        data = head.get(name, {}).get("B", b"")
        if len(data) != int(entry["storedBytes"]["N"]):
            return True
        if "storedDigest" in entry:
            return not hashlib.sha256(data).hexdigest().startswith(entry["storedDigest"]["S"])
        return not data.startswith(SIGNATURES)
    if "format" not in entry:
        return name in head
    text = f"~tailrace#{entry['part']['S']}"
    return bool(head.get(name) != ({"S": text} if entry["type"]["S"] == "B" else {"B": text.encode()}))


def decode(data: bytes, entry: Item) -> Item:
    size = int(entry["bytes"]["N"])
    if entry.get("codec") == {"S": "gzip"}:
        data = zlib.decompressobj(wbits=31).decompress(data, size + 1)
    elif entry.get("codec") == {"S": "zstd"}:
        from backports import zstd

        data = zstd.ZstdDecompressor().decompress(data, size + 1)
    if len(data) != size or hashlib.sha256(data).hexdigest() != entry["sha256"]["S"]:
        raise ValueError("an attribute does not match its digest")
    if entry["type"]["S"] == "JSON":
        return with_bytes(json.loads(data))
    return {"S": data.decode()} if entry["type"]["S"] == "S" else {"B": data}


def with_bytes(value: Item) -> Item:
    """Turns typed JSON's base64 into the bytes that boto3 gives."""
    match value:
        case {"B": text}:
            return {"B": base64.b64decode(text)}
        case {"BS": texts}:
            return {"BS": [base64.b64decode(text) for text in texts]}
        case {"L": elements}:
            return {"L": [with_bytes(element) for element in elements]}
        case {"M": members}:
            return {"M": {name: with_bytes(member) for name, member in members.items()}}
    return value
