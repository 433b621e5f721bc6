"""The loop of the README. Prints each record of the stream `orders`, as one worker of the application `billing`."""

import tailrace


def charge(order: bytes) -> None:
    print(order.decode(), flush=True)


with tailrace.Consumer("orders", application="billing") as consumer:
    for batch in consumer:
        for record in batch:
            charge(record.data)
