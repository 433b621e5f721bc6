"""DuckDB's side of keys.py, with its default settings. Prints the result's rows as JSON.

keys_duckdb.py FILE      the ten keys that have the most rows in one second of the clock
keys_duckdb.py FILE KEY  the most rows that this key has in any 1,000 ms
"""

import json
import sys

import duckdb

ROWS = "read_ndjson($1, columns = {time: 'BIGINT', site: 'VARCHAR'})"
BUSIEST_KEYS = f"""
    SELECT site, max(writes) AS peak
    FROM (SELECT site, time // 1000 AS second, count(*) AS writes FROM {ROWS} GROUP BY site, second)
    GROUP BY site ORDER BY peak DESC LIMIT 10
"""
SLIDING_PEAK = f"""
    SELECT max(writes)
    FROM (SELECT count(*) OVER (ORDER BY time RANGE 999 PRECEDING) AS writes FROM {ROWS} WHERE site = $2)
"""

if __name__ == "__main__":
    parameters = sys.argv[1:]
    duckdb.execute("SET enable_progress_bar = false")  # It would be printed among the results.
    print(json.dumps(duckdb.execute(BUSIEST_KEYS if len(parameters) == 1 else SLIDING_PEAK, parameters).fetchall()))
