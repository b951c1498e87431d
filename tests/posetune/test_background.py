import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from posetune.background import every
from posetune.errors import StudyError


def fail():
    raise StudyError("taken over")


def wait_with_a_failing_chore(seconds):
    with every(0.01, fail):
        time.sleep(seconds)


def test_a_chore_stops_a_process_that_ignores_ctrl_c(request):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    start = time.monotonic()
    with pytest.raises(StudyError, match="taken over"):
        wait_with_a_failing_chore(60)
    assert time.monotonic() - start < 60


def test_in_another_thread_the_error_goes_to_that_thread_alone():
    with ThreadPoolExecutor() as pool, pytest.raises(StudyError, match="taken over"):
        pool.submit(wait_with_a_failing_chore, 1).result()
