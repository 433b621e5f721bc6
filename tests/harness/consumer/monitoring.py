"""A worker's `--listen` address, read with Prometheus's own parser."""

import contextlib
import http.client
import re

from prometheus_client.parser import text_string_to_metric_families

from harness.base.waiting import wait_for

LISTEN = ("--listen", "127.0.0.1:0")


class Page:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def select(self, name, **labels):
        return [sample for sample in self.samples if sample.name == name and labels.items() <= sample.labels.items()]

    def total(self, name, **labels):
        return sum(sample.value for sample in self.select(name, **labels))


class Endpoint:
    def __init__(self, process):
        self.port = int(wait_for("the address", lambda: re.search(r"serving http://127.0.0.1:(\d+)/", process.log))[1])

    def request(self, path, method="GET", **options):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, **options)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def scrape(self):
        status, text = self.request("/metrics")
        assert status == 200
        return Page(text)

    def wait_for(self, name, wanted, **labels):
        """Returns the first page on which the series add up to `wanted`, or to what satisfies it."""

        def found():
            page = self.scrape()
            total = page.total(name, **labels)
            return (wanted(total) if callable(wanted) else total == wanted) and page

        return wait_for(lambda: f"{name} {labels} in {self.scrape().select(name)}", found, interval=0.2)
