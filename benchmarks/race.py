"""Timing contestants in turn, so that the machine's moods fall on all alike."""

import gc
import statistics
import time
from collections.abc import Callable

Contestant = Callable[[], int]  # does some work, and returns how many units

ROUNDS = 3


def race(unit: str, contestants: dict[str, Contestant], seconds: float = 3) -> float:
    """Print each one's speed, and return the first one's median over the second's."""
    speeds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(1 + ROUNDS):
        for name, work in contestants.items():
            gc.collect()  # or one would pay for the other's garbage
            time.sleep(0.3)  # the last contestant's threads may still be spinning
            done, started = 0, time.perf_counter()
            while not done or time.perf_counter() - started < seconds:
                done += work()
            speeds[name].append(done / (time.perf_counter() - started))
    medians = []
    for name, (_warm_up, *measured) in speeds.items():
        medians.append(statistics.median(measured))
        print(f"  {name:40}{medians[-1]:10,.1f} {unit}/s  ({min(measured):,.1f} to {max(measured):,.1f})", flush=True)
    return medians[0] / medians[1]
