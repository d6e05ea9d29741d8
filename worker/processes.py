"""Child processes that are started again when they die, and that never outlive their parent."""

import gc
import logging
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.process import BaseProcess

log = logging.getLogger("sdp")

Target = Callable[[], None]
POLL_SECONDS = 0.1
RESTART_SECONDS = 1.0
STOP_SECONDS = 3.0


def orphaned() -> bool:
    """Whether this is a child whose parent has gone. Every target must look now and then, and return."""
    parent = multiprocessing.parent_process()
    return parent is not None and not parent.is_alive()


class Keeper:
    """One process for each named target."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self._targets = targets
        self._children = {name: _start(target) for name, target in targets.items()}

    def watch(self, stopping: Callable[[], bool]) -> None:
        """Replace those that die until `stopping()`, and then end them all."""
        started = dict.fromkeys(self._children, time.monotonic())
        try:
            while not stopping():
                for name, child in self._children.items():
                    if not child.is_alive() and time.monotonic() > started[name] + RESTART_SECONDS:
                        log.warning("%s ended with status %s; starting another", name, child.exitcode)
                        child.close()
                        self._children[name], started[name] = _start(self._targets[name]), time.monotonic()
                time.sleep(POLL_SECONDS / 5)
        finally:
            self._stop()

    def _stop(self) -> None:
        for child in self._children.values():
            child.terminate()
        for child in self._children.values():
            child.join(STOP_SECONDS)
            child.kill()
            child.join()


def supervise(targets: Mapping[str, Target]) -> None:
    """Keep the targets running until SIGTERM. This process has one thread, so it can always fork."""
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    Keeper(targets).watch(lambda: bool(signals) or orphaned())


def _start(target: Target) -> BaseProcess:
    # A fork starts with its imports done, which is most of a worker's start-up, but is safe only here.
    forks = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
    gc.freeze()  # or the collector would touch, and so copy, every page that parent and child share
    child = context.Process(target=_enter, args=(target,))
    child.start()
    return child


def _enter(target: Target) -> None:
    # Ctrl-C reaches the whole process group, and it is for the parent to say what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    target()
