import time


class Creations:
    """Which resources of one kind are still CREATING. `seconds` gives the time that this takes."""

    def __init__(self, seconds):
        self.seconds = seconds
        self.began = {}

    def begin(self, key):
        self.began[key] = time.monotonic()

    def __contains__(self, key):
        began = self.began.get(key)
        if began is not None and time.monotonic() >= began + self.seconds():
            self.began.pop(key, None)
        return key in self.began
