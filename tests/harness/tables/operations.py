"""Random calls on boto3's Table, for a table of few keys, so that they meet each other's items."""

import random
from decimal import Decimal

PARTITIONS = ["a", "b", "c"]
SORT_KEYS = ["0", "1", "2", "m", "z", "~z", "é"]
GROUPS = ["x", "y"]
# Conditions and filters test only the first of these, which are too small to gain by any form.
SMALL = ["n", "tag", "flags", "g", "r"]
LARGE = ["body", "blob", "doc", "log", "labels", "total"]


def index(name, partition_key, sort_key, kind, *included):
    keys = [{"AttributeName": partition_key, "KeyType": "HASH"}, {"AttributeName": sort_key, "KeyType": "RANGE"}]
    projection = {"ProjectionType": kind} | ({"NonKeyAttributes": list(included)} if included else {})
    return {"IndexName": name, "KeySchema": keys, "Projection": projection}


SCHEMA = {
    "key": {"pk": {"S": ""}, "sk": {"S": ""}},
    "types": {"g": "S", "r": "N"},
    "GlobalSecondaryIndexes": [
        index("whole", "g", "sk", "ALL"),
        index("partial", "g", "pk", "INCLUDE", "n", "tag", "flags", "body", "log"),
        index("inverted", "sk", "pk", "KEYS_ONLY"),
    ],
    "LocalSecondaryIndexes": [index("ranked", "pk", "r", "INCLUDE", "n", "tag", "flags", "blob")],
}
# Each index's partition key and its values, its sort key, and the other attributes that it holds.
SEARCHABLE = {
    None: ("pk", PARTITIONS, "sk", SMALL + LARGE),
    "whole": ("g", GROUPS, "sk", ["n", "tag", "flags", *LARGE]),
    "partial": ("g", GROUPS, "pk", ["n", "tag", "flags", "body", "log"]),
    "inverted": ("sk", SORT_KEYS, "pk", []),
    "ranked": ("pk", PARTITIONS, "r", ["n", "tag", "flags", "blob"]),
}


class Operations:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def chance(self, share):
        return self.rng.random() < share

    def key(self):
        return {"pk": self.rng.choice(PARTITIONS), "sk": self.rng.choice(SORT_KEYS)}

    def text(self):
        size = self.rng.choice([0, 5, 150, 900, 2500])
        return self.rng.choice(["é" * size, self.rng.randbytes(size // 2).hex()])

    def number(self):
        return Decimal(self.rng.randrange(-2000, 2000)).scaleb(self.rng.randrange(-3, 2))

    def words(self):
        return {f"{word}-{'w' * 150}" for word in self.rng.sample(range(12), self.rng.randint(1, 9))}

    def value(self, name):
        rng = self.rng
        return {
            "n": lambda: rng.randrange(4),
            "tag": lambda: rng.choice(["red", "green", None, True]),
            "flags": lambda: set(rng.sample([1, 2, Decimal("2.5")], rng.randint(1, 3))),
            "g": lambda: rng.choice(GROUPS),
            "r": lambda: rng.randrange(1000),
            "body": self.text,
            "blob": lambda: rng.choice([b"\x1f\x8b\x08", b"~tailrace#", b""]) + rng.randbytes(rng.choice([1, 2000])),
            "doc": lambda: {"text": self.text(), "count": self.number(), "inner": {"list": self.value("log")}},
            "log": lambda: [rng.choice([self.text, self.number])() for _ in range(rng.randrange(5))],
            "labels": self.words,
            "total": self.number,
        }[name]()

    def item(self):
        return self.key() | {name: self.value(name) for name in SMALL + LARGE if self.chance(0.8)}

    def next(self):
        """A method's name, and its keywords."""
        weights = {self.put: 5, self.update: 12, self.delete: 1, self.get: 3, self.query: 4, self.scan: 3}
        weights |= {self.batch_get: 1, self.batch_write: 1}
        self.values = {}
        method, keywords = self.rng.choices(list(weights), weights.values())[0]()
        return method, self.with_placeholders(keywords)

    def with_placeholders(self, keywords):
        keywords = {name: value for name, value in keywords.items() if value is not None}
        text = " ".join(value for name, value in keywords.items() if name.endswith("Expression"))
        names = {f"#{name}": name for name in [*SMALL, *LARGE, "text", "count", "inner", "list"]}
        used = set(text.translate(str.maketrans("(),.[", "     ")).split())
        for keyword, given in (("ExpressionAttributeNames", names), ("ExpressionAttributeValues", self.values)):
            if chosen := {placeholder: value for placeholder, value in given.items() if placeholder in used}:
                keywords[keyword] = chosen
        return keywords

    def given(self, value):
        self.values[placeholder := f":v{len(self.values)}"] = value
        return placeholder

    def test(self, depth=1):
        rng, given = self.rng, self.given
        if depth and self.chance(0.4):
            first, second = self.test(depth - 1), self.test(depth - 1)
            return rng.choice([f"({first} AND {second})", f"{first} or {second}", f"NOT {first}"])
        return rng.choice(
            [
                lambda: f"#n {rng.choice(['=', '<>', '<', '<=', '>', '>='])} {given(self.value('n'))}",
                lambda: f"#n BETWEEN {given(1)} AND {given(2)}",
                lambda: f"#tag IN ({given(self.value('tag'))}, {given('red')})",
                lambda: f"attribute_{rng.choice(['exists', 'not_exists'])}(#{rng.choice(['n', 'tag'])})",
                lambda: f"attribute_type(#tag, {given(rng.choice(['S', 'NULL', 'BOOL']))})",
                lambda: f"begins_with(#tag, {given('gr')})",
                lambda: f"contains(#tag, {given('re')})",
                lambda: f"contains(#flags, {given(Decimal('2.5'))})",
                lambda: f"size(#flags) > {given(1)}",
            ]
        )()

    def condition(self):
        return self.test() if self.chance(0.3) else None

    def projection(self, names):
        if not names or self.chance(0.6):
            return None
        nested = {"doc": ["#doc.#count, #doc.#inner.#list[1]", "#doc.#text"], "log": ["#log[0]"]}
        chosen = self.rng.sample(names, self.rng.randint(1, 3))
        return ", ".join(self.rng.choice([f"#{name}", *nested.get(name, [])]) for name in chosen)

    def action(self, name):
        """A clause's word, and an action on this attribute."""
        rng, given, path = self.rng, self.given, f"#{name}"
        choices = [("SET", lambda: f"{path} = {given(self.value(name))}")] * 2 + [("REMOVE", lambda: path)]
        choices.append(("SET", lambda: f"{path} = if_not_exists({path}, {given(self.value(name))})"))
        choices += {
            "n": [("ADD", lambda: f"#n {given(rng.choice([-1, 1]))}")],
            "flags": [(word, lambda: f"#flags {given(self.value('flags'))}") for word in ("ADD", "DELETE")],
            "labels": [(word, lambda: f"#labels {given(self.words())}") for word in ("ADD", "DELETE")],
            "body": [("SET", lambda: "#body = #doc.#text")],
            "total": [
                ("ADD", lambda: f"#total {given(self.number())}"),
                ("SET", lambda: f"#total = #total {rng.choice('+-')} {given(self.number())}"),
                ("SET", lambda: f"#total = if_not_exists(#total, {given(0)}) - #doc.#count"),
                ("SET", lambda: f"#total = #body + {given(1)}"),
            ],
            "log": [
                ("SET", lambda: f"#log = list_append(#log, {given([self.text()])})"),
                ("SET", lambda: f"#log = list_append({given([1])}, if_not_exists(#log, {given([])}))"),
                ("SET", lambda: f"#log[{rng.randrange(2)}] = {given(self.text())}"),
                ("REMOVE", lambda: f"#log[{rng.randrange(4)}]"),
            ],
            "doc": [
                ("SET", lambda: f"#doc.#text = {given(self.text())}"),
                ("SET", lambda: f"#doc.#count = #doc.#count + {given(1)}"),
                ("REMOVE", lambda: f"#doc.#inner.#list[{rng.randrange(2)}]"),
                ("REMOVE", lambda: "#doc.#inner"),
            ],
        }.get(name, [])
        word, make = rng.choice(choices)
        return word, make()

    def put(self):
        returns = self.rng.choice(["NONE", "ALL_OLD"])
        return "put_item", {"Item": self.item(), "ConditionExpression": self.condition(), "ReturnValues": returns}

    def delete(self):
        returns = self.rng.choice(["NONE", "ALL_OLD"])
        return "delete_item", {"Key": self.key(), "ConditionExpression": self.condition(), "ReturnValues": returns}

    def update(self):
        clauses = {}
        for name in self.rng.sample(SMALL + LARGE, self.rng.randint(1, 3)):
            word, action = self.action(name)
            clauses.setdefault(word, []).append(action)
        expression = " ".join(f"{word} {', '.join(actions)}" for word, actions in clauses.items())
        # Of a list that was updated in one place, DynamoDB returns that element, and ministack all of them.
        returns = ["NONE", "ALL_OLD", "ALL_NEW"] + (["UPDATED_OLD", "UPDATED_NEW"] if "[" not in expression else [])
        return "update_item", {
            "Key": self.key(),
            "UpdateExpression": expression,
            "ConditionExpression": self.condition(),
            "ReturnValues": self.rng.choice(returns),
        }

    def plain_update(self):
        """What a client that knows nothing of large items can do to any attribute."""
        self.values, name = {}, self.rng.choice(LARGE)
        expression = self.rng.choice([f"REMOVE #{name}", f"SET #{name} = {self.given(self.value(name))}"])
        return self.with_placeholders({"Key": self.key(), "UpdateExpression": expression})

    def get(self):
        return "get_item", {"Key": self.key(), "ProjectionExpression": self.projection(SMALL + LARGE)}

    def search(self, name):
        held, counts = SEARCHABLE[name][3], self.chance(0.15)
        return {
            "IndexName": name,
            "FilterExpression": self.test() if held and self.chance(0.4) else None,
            "ProjectionExpression": None if counts else self.projection(held),
            "Select": "COUNT" if counts else None,
            "Limit": self.rng.choice([None, 1, 2, 5]),
            "ConsistentRead": True if name in (None, "ranked") and self.chance(0.5) else None,
        }

    def query(self):
        name = self.rng.choice([None, *SEARCHABLE])
        partition_key, partitions, sort_key, _ = SEARCHABLE[name]
        condition = f"{partition_key} = {self.given(self.rng.choice(partitions))}"
        if self.chance(0.3):
            condition += (
                f" AND {sort_key} {self.rng.choice(['<', '>='])} {self.given(500 if name == 'ranked' else 'b')}"
            )
        return "query", self.search(name) | {"KeyConditionExpression": condition, "ScanIndexForward": self.chance(0.5)}

    def scan(self):
        segment = {"Segment": self.rng.randrange(3), "TotalSegments": 3} if self.chance(0.3) else {}
        keywords = self.search(self.rng.choice([None, None, *SEARCHABLE])) | segment
        return "scan", keywords | {"Limit": self.rng.choice([None, 4, 9])}

    def distinct(self, make):
        return list({(each["pk"], each["sk"]): each for each in (make() for _ in range(6))}.values())

    def batch_get(self):
        return "batch_get_item", {"Keys": self.distinct(self.key)}

    def batch_write(self):
        writes = [
            {"PutRequest": {"Item": item}}
            if self.chance(0.8)
            else {"DeleteRequest": {"Key": {"pk": item["pk"], "sk": item["sk"]}}}
            for item in self.distinct(self.item)
        ]
        return "batch_write_item", {"Writes": writes}
