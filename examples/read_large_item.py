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
        sort_key, pieces = manifest["sortKey"]["S"], []
        for index in range(int(entry["chunks"]["N"])):
            text = f"~tailrace#{entry['part']['S']}#{index:04}"
            chunk = get(key | {sort_key: {"S": text} if "S" in key[sort_key] else {"B": text.encode()}})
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
        if manifest["format"]["N"] != "1":
            raise ValueError("the item has a newer format")
        if has_expired(head, manifest.get("ttl", {}).get("S")):
            return None
        if missed := misses[manifest["id"]["S"]]:
            if missed == MAX_MISSES:
                raise ValueError("a part of the item is lost")
            time.sleep(0.05 * 2**missed)
        for name, entry in manifest["attributes"]["M"].items():
            stored = stored_bytes(head, manifest, name, entry["M"])
            if stored is None:
                misses[manifest["id"]["S"]] += 1
                break
            head[name] = decode(stored, entry["M"])
        else:
            rest: Item = head.pop("_tailrace_rest", {"M": {}})["M"]
            return rest | head
    return head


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
