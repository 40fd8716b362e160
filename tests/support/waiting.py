import time


def wait_until(condition):
    """The limit is long, so that a busy machine fails no test."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "The condition was not met within a minute."
        time.sleep(0.02)
