"""Lets the stages of a pass overlap. The core releases the GIL, so threads are enough."""

import queue
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from typing import TypeVar

T = TypeVar("T")


POLL_SECONDS = 0.1


def run_ahead(items: Generator[T, None, None], most: int) -> Generator[T, None, None]:
    """Yields the same items, made on another thread, up to `most` in advance."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(most)
    abandoned = threading.Event()

    def hand_over(item: tuple[T] | BaseException | None) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=POLL_SECONDS)
                return True
        return False

    def produce() -> None:
        try:
            with closing(items):
                if all(hand_over((item,)) for item in items):
                    hand_over(None)
        except BaseException as error:
            hand_over(error)

    # A daemon, because it may be waiting on a pipe when the user interrupts.
    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item[0]
    finally:
        abandoned.set()
        thread.join(5 * POLL_SECONDS)
