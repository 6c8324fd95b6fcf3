"""Threads that are idle help those that are not."""

import threading
import time

import pytest

from gwsel.runtime.resources import Resources, parallel, share_out, using


def test_tasks_borrow_idle_threads_and_no_more():
    lock, busy, parts = threading.Lock(), [0], []

    def part(own):
        with lock:
            busy.append(busy[-1] + 1)
            parts.extend(range(own.start, own.stop))
        time.sleep(0.02)
        with lock:
            busy.append(busy[-1] - 1)

    with using(Resources(5, 0)):
        parallel(lambda _: [share_out(part, 7, 100) for _ in range(3)], range(2))
    assert sorted(parts) == sorted(6 * list(range(7)))
    assert 2 < max(busy) <= 5


def test_an_error_in_a_borrowed_thread_is_raised_and_frees_it():
    parts = []
    with using(Resources(3, 0)):
        with pytest.raises(ZeroDivisionError):
            share_out(lambda own: 1 / (own.start - 2), 3, 3)
        share_out(parts.append, 3, 3)
    assert len(parts) == 3


def test_brief_items_stay_on_one_thread_until_they_take_longer():
    def item(seconds):
        start = time.thread_time()
        while time.thread_time() - start < seconds:
            time.sleep(0)
        return threading.get_ident()

    with using(Resources(2, 1 << 30)):
        parallel(item, [0] * 8)
        assert set(parallel(item, [0] * 8)) == {threading.get_ident()}
        assert len(set(parallel(item, [0.02] * 8))) == 2
