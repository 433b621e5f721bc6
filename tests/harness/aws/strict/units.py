"""What DynamoDB charges, by the size of items."""

import decimal
import math


def number_bytes(text):
    number = decimal.Decimal(text).normalize(decimal.Context(prec=40))
    if not number:
        return 1
    pairs_of_digits = number.adjusted() // 2 - number.as_tuple().exponent // 2 + 1
    return min(1 + pairs_of_digits + (number < 0), 21)


def value_bytes(value):
    [(kind, content)] = value.items()
    match kind:
        case "S":
            return len(content.encode())
        case "B":
            return len(content.rstrip("=")) * 3 // 4
        case "N":
            return number_bytes(content)
        case "SS" | "BS" | "NS":
            return sum(value_bytes({kind[0]: member}) for member in content)
        case "L":
            return 3 + len(content) + sum(map(value_bytes, content))
        case "M":
            return 3 + len(content) + item_bytes(content)
    return 1


def item_bytes(item):
    return sum(len(name.encode()) + value_bytes(value) for name, value in (item or {}).items())


def read_units(items, consistent):
    return max(math.ceil(sum(map(item_bytes, items)) / 4096), 1) * (1 if consistent else 0.5)


def write_units(*versions):
    return max(math.ceil(max(map(item_bytes, versions)) / 1024), 1)


def key_names(table_or_index):
    return [key["AttributeName"] for key in table_or_index["KeySchema"]]


def index_entry(table, index, item):
    """What the index holds of the item, or None."""
    if not item or any(name not in item for name in key_names(index)):
        return None
    if index["Projection"]["ProjectionType"] == "ALL":
        return item
    kept = {*key_names(table), *key_names(index), *index["Projection"].get("NonKeyAttributes", [])}
    return {name: value for name, value in item.items() if name in kept}


def index_writes(table, index, old_item, new_item):
    """Each entry that is written or removed, with its units."""
    old, new = index_entry(table, index, old_item), index_entry(table, index, new_item)
    if old == new:
        return []
    if old and new and any(old[name] != new[name] for name in key_names(index)):
        return [(old, write_units(old)), (new, write_units(new))]
    return [(new or old, write_units(old, new))]
