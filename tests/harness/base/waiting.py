import time


def wait_for(what, probe, timeout=60, interval=0.05):
    """Returns the first true result of `probe`. The timeout only catches a hang: speed is the benchmark's business."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(interval)
    return result


def quiet_moment():
    """A time, as a flag takes it, that is over a second from all that the test does before and after."""
    time.sleep(1.1)
    moment = f"{time.time():.3f}"
    time.sleep(1.1)
    return moment
