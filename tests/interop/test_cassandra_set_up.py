"""A set-up under which nearly every record fails ends the run, in place of filling the dead letters."""

import pytest


@pytest.mark.parametrize(
    ("records", "flags"),
    [
        ([{"properties": {"net": "ak"}}] * 3, ["--column=net=properties.nett"]),
        ([{"net": "ak", "mag": "strong"}] * 500, []),
        ([{"net": str(number), "note": "x" * 70_000} for number in range(12)], []),
    ],
    ids=["misspelt-key", "wrong-type", "refused-by-the-server"],
)
def test_nothing_is_checkpointed(cassandra, land, table, tmp_path, records, flags):
    name = cassandra.create_table("net text PRIMARY KEY, mag double, note text")
    cassandra.execute(f"CREATE INDEX ON {name} (note)")
    land(cassandra.url(name), records, f"--app={table.name}", f"--dead-letters={tmp_path / 'f'}", *flags, code=2)
    assert [lease["checkpoint"]["S"] for lease in table.leases().values()] == ["TRIM_HORIZON"]
