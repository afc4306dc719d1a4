"""Time `check` and `split --random`, which search for near copies, with an empty cache and with a full one.

    python -m benchmarks.near_copies PHOTOS [--times 10]

PHOTOS is a folder of JPEG files. With --times, each photo gives that many different crops, in a temporary folder.
"""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image


def crops(photos: list[Path], times: int, folder: Path) -> Iterator[Path]:
    """Write `times` different quarters of each photo, from the corners of a grid."""
    steps = math.isqrt(times - 1) + 1
    for number, photo in enumerate(photos):
        with Image.open(photo) as image:
            width, height = image.width // 2, image.height // 2
            for index in range(times):
                left, top = width * (index % steps) // (steps - 1), height * (index // steps) // (steps - 1)
                path = folder / f"{number}-{index}.jpg"
                image.crop((left, top, left + width, top + height)).save(path)
                yield path


def measure(label: str, arguments: list[str | Path], cache: Path) -> None:
    """Run a command, and print its times, its peak memory and what it said about copies."""
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "vqa_tf.cli", *arguments],
        env=os.environ | {"VQA_TF_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output)
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    said = "".join(f"  {line}" for line in output.splitlines() if "copies" in line)
    print(f"{label:18} {seconds:6.1f} s, {cpu:6.1f} s of CPU, {usage.ru_maxrss / 1024:4.0f} MiB{said}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--times", type=int, default=1)
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.resolve().rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = folder / "data.csv"
        images = crops(photos, arguments.times, folder) if arguments.times > 1 else photos
        with data.open("w", newline="") as file:
            csv.writer(file).writerow(["image", "question", "answer"])
            csv.writer(file).writerows([image, "Is it day?", "yes"] for image in images)
        print(f"{len(photos) * arguments.times:,} photos", flush=True)
        for command, *flags in (["check"], ["split", "--random", "--out", folder / "split"]):
            for run in ("first", "second"):
                measure(f"{command}, {run} run", [command, data, *flags], folder / f"{command}-cache")


if __name__ == "__main__":
    main()
