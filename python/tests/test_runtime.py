"""Threads, signals and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilekit

needs_unix = pytest.mark.skipif(os.name != "posix", reason="needs fork and timers")


def work(seed):
    rng = np.random.default_rng(seed)
    logits, targets = rng.standard_normal((200 + seed, 16, 30), np.float32), rng.integers(1, 30, (16, 40))
    _, gradient = tilekit.ctc_loss(logits, targets, gradient=True, threads=2)
    return gradient.tobytes(), tilekit.linalg.inv(rng.standard_normal((300, 300)), threads=3).tobytes()


def endless():
    """Hours of work, on scores that take no memory."""
    scores = np.broadcast_to(np.float32(0), (200_000, 2000, 3))
    tilekit.ctc_loss(scores, np.broadcast_to(np.tile([1, 2], 2000), (2000, 4000)))


def test_many_threads_get_their_own_results():
    seeds = [0, 1, 2, 3] * 6
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, seeds)) == [work(seed) for seed in seeds]


@needs_unix
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_works_when_forked_amid_other_calls():
    expected, done = work(0), threading.Event()

    def keep_busy():
        while not done.is_set():
            work(1)

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(8):
                child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(work(0) != expected))
                child.start()
                child.join(120)
                child.kill()
                assert child.exitcode == 0
        finally:
            done.set()
        assert [job.result() for job in busy] == [None, None]


@needs_unix
def test_another_thread_runs_during_a_call_and_ctrl_c_stops_it():
    # The timer's thread can send the signal only if the call lets go of the GIL.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            endless()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert tilekit.ctc_loss(np.zeros((1, 2), np.float32), [1]) == pytest.approx(np.log(2))


def test_the_package_imports_only_numpy():
    code = "import sys, tilekit; sys.exit(any(name in sys.modules for name in ('torch', 'scipy')))"
    subprocess.run([sys.executable, "-I", "-c", code], check=True)
