import threading
import time


class Allowance:
    """A token bucket, which starts full. The rate comes with each use, because a test may change it."""

    def __init__(self):
        self.lock = threading.RLock()
        self.balance = float("inf")
        self.updated = time.monotonic()

    def left(self, rate, burst_seconds=1):
        with self.lock:
            now = time.monotonic()
            self.balance = min(self.balance + (now - self.updated) * rate, rate * max(burst_seconds, 1))
            self.updated = now
            return self.balance

    def spend(self, amount):
        """For a cost that is known only afterwards. It may leave a debt."""
        with self.lock:
            self.balance -= amount

    def take_one(self, rate):
        with self.lock:
            if self.left(rate, burst_seconds=1 / rate) < 1 - 1e-9:
                return False
            self.spend(1)
            return True


class Allowances(dict):
    def __missing__(self, key):
        return self.setdefault(key, Allowance())
