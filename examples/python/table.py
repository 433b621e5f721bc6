"""Stores 3 MB in the table `orders`, whose key is `id`, with the help of the bucket `big-orders`."""

import os

import tailrace

pdf = os.urandom(3_000_000)

table = tailrace.Table("orders", bucket="big-orders")  # in place of boto3's dynamodb.Table("orders")
table.put_item(Item={"id": "a", "scan": pdf})
item = table.get_item(Key={"id": "a"})["Item"]

print("whole" if item["scan"] == pdf else "damaged")
