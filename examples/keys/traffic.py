"""Prints 90 seconds of made-up traffic for readings.cql, in which two sites have a rush."""

import math
import random

START_MS = 1_772_366_400_000
SITES = ["leeds", "porto", "graz", "turku", "lyon", "gent", "brno", "bari", "cork", "riga"]
RUSHES = {"leeds": (55, 2300), "graz": (22, 1050)}


def rate(site: str, second: int) -> int:
    middle, height = RUSHES.get(site, (0, 0))
    return round(420 / (1 + SITES.index(site)) + height * math.exp(-(((second - middle) / 9) ** 2)))


def main() -> None:
    rng = random.Random(1)
    print("time,site,reading_id,sensor,value")
    reading = 0
    for second in range(90):
        for site in SITES:
            for _ in range(rate(site, second)):
                reading += 1
                time = START_MS + second * 1000 + rng.randrange(1000)
                print(f"{time},{site},{reading},sensor-{rng.randrange(40)},{rng.gauss(20, 3):.2f}")


if __name__ == "__main__":
    main()
