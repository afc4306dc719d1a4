"""Many clients at once against `vqa-tf serve`, a tenth of their requests bad.

    python -m benchmarks.load --model M --data FILE [--seconds 60]

The server runs in its own process on loopback. The status is 1 if any reply was wrong.
"""

import argparse
import base64
import contextlib
import http.client
import itertools
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

import vqa_tf
from vqa_tf.answering.exports import MODEL_NAME
from vqa_tf.cli.server.bodies import MAX_BODY_BYTES, MAX_ROWS
from vqa_tf.data.reading import read_questions

BAD_SHARE = 0.1
MAX_EXAMPLES = 200
TOLERANCE = 1e-3  # a batch's size changes the order of float sums
PERIODS = 6
GOOD = "good"

Check = Callable[[int, Any], bool]  # from a reply's status and JSON


@dataclass(frozen=True)
class Case:
    kind: str
    body: bytes
    is_right: Check
    model_name: str = MODEL_NAME
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    kind: str
    start: float
    end: float
    fault: str | None


def row(photo: bytes, question: str) -> dict[str, Any]:
    return {"image_bytes": {"b64": base64.b64encode(photo).decode()}, "question": question}


def request(*rows: dict[str, Any]) -> bytes:
    return json.dumps({"instances": rows}).encode()


def answered(expected: np.ndarray, answers: list[str]) -> Check:
    def check(status: int, content: Any) -> bool:
        (prediction,) = content["predictions"]
        best = expected[answers.index(prediction["answers"][0])]
        close = np.abs(expected - prediction["all_scores"]).max() <= TOLERANCE and best >= expected.max() - TOLERANCE
        return status == 200 and prediction["ok"] and close

    return check


def not_ok(status: int, content: Any) -> bool:
    (prediction,) = content["predictions"]
    return status == 200 and not any([prediction["ok"], *prediction["answers"], *prediction["all_scores"]])


def refused(expected: int, reason: str) -> Check:
    return lambda status, content: status == expected and reason in content["error"]


def make_cases(model: Path, data: Path) -> tuple[list[Case], list[Case]]:
    """Good requests, each with the scores that the model gives it alone, and bad ones."""
    answerer = vqa_tf.load_model(model)
    examples = answerer.valid_examples(read_questions(data))
    good = []
    for example in random.Random(0).sample(examples, min(MAX_EXAMPLES, len(examples))):
        photo, question = example.image.read_bytes(), example.question
        check = answered(answerer.score([photo], [question])[0], answerer.metadata.answers)
        good.append(Case(GOOD, request(row(photo, question)), check))
    body, too_long = good[-1].body, {"Content-Length": str(MAX_BODY_BYTES + 1)}
    return good, [
        Case("not a photo", request(row(b"plain text", question)), not_ok),
        Case("cut-off photo", request(row(photo[: len(photo) // 2], question)), not_ok),
        Case("empty question", request(row(photo, "")), not_ok),
        Case("over-long question", request(row(photo, "what " * 1000)), not_ok),
        Case("broken JSON", body[:-5], refused(400, "JSON")),
        Case("broken base64", request({"image_bytes": {"b64": "*"}, "question": question}), refused(400, "base64")),
        Case("missing input", request({"question": question}), refused(400, "image_bytes")),
        Case("too many rows", request(*[row(b"", question)] * (MAX_ROWS + 1)), refused(400, "rows")),
        Case("unknown model", body, refused(404, "not found"), model_name="other"),
        Case("oversized body", b"", refused(413, "MB"), headers=too_long),
    ]


@contextlib.contextmanager
def server(model: Path) -> Iterator[tuple[str, int]]:
    """Its host and port, and its process id."""
    command = [sys.executable, "-m", "vqa_tf.cli", "serve", "--model", str(model), "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (address := process.stdout.readline().strip())):
                sys.exit("The server did not start.")
            yield urlsplit(address).netloc, process.pid
        finally:
            process.terminate()


def send(connection: http.client.HTTPConnection, case: Case) -> str | None:
    """What was wrong with the reply, if anything."""
    text = b""
    try:
        connection.request("POST", f"/v1/models/{case.model_name}:predict", case.body, case.headers)
        reply = connection.getresponse()
        text = reply.read()
        if case.headers:  # the server is still waiting for the body that was declared
            connection.close()
        return None if case.is_right(reply.status, json.loads(text)) else f"{reply.status} {text[:120]!r}"
    except (OSError, http.client.HTTPException, LookupError, ValueError) as error:
        connection.close()
        return f"{error!r} {text[:120]!r}"


def client(address: str, good: list[Case], bad: list[Case], seed: int, deadline: float) -> list[Result]:
    chance = random.Random(seed)
    results = []
    with contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        while (start := time.monotonic()) < deadline:
            case = chance.choice(bad if chance.random() < BAD_SHARE else good)
            fault = send(connection, case)
            results.append(Result(case.kind, start, time.monotonic(), fault))
    return results


def resident_megabytes(process_id: int) -> float:
    if (status := Path(f"/proc/{process_id}/status")).exists():
        kibibytes = status.read_text().partition("VmRSS:")[2].partition("kB")[0].strip() or "nan"
    else:
        kibibytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(process_id)], text=True)
    return float(kibibytes) * 1024 / 1e6


def table_row(label: str, results: list[Result], seconds: float, megabytes: float) -> str:
    latencies = [1000 * (result.end - result.start) for result in results if result.kind == GOOD] or [np.nan]
    figures = [len(results) / seconds, *np.percentile(latencies, [50, 95, 99]), megabytes]
    return f"| {label} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |"


def report(results: list[Result], memory: list[tuple[float, float]]) -> None:
    """`memory` has the time and the megabytes at the start, and at the end of each period."""
    start, idle = memory[0]
    print("| Seconds | Requests/s | Median ms | 95% ms | 99% ms | Server MB |\n|---|---|---|---|---|---|")
    for (opens, _), (closes, megabytes) in itertools.pairwise(memory):
        within = [result for result in results if opens < result.end <= closes]
        print(table_row(f"{opens - start:.0f} to {closes - start:.0f}", within, closes - opens, megabytes))
    print(table_row("all", results, max(result.end for result in results) - start, max(size for _, size in memory)))
    print(f"\nLatencies are those of good requests. Before the first, the server held {idle:,.0f} MB.\n")

    faults = [result for result in results if result.fault]
    wrong = Counter(result.kind for result in faults)
    print("| Request | Sent | Wrong replies |\n|---|---|---|")
    for kind, count in Counter(result.kind for result in results).most_common():
        print(f"| {kind} | {count:,} | {wrong[kind]:,} |")
    if faults:
        sys.exit("\n".join(f"{result.kind}: {result.fault}" for result in faults[:10]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, required=True, help="model folder or export")
    parser.add_argument("--data", type=Path, required=True, help="a file of photos and questions")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    arguments = parser.parse_args()
    if arguments.seconds < 1 or arguments.clients < 1:
        parser.error("--seconds and --clients must be at least 1")
    try:
        good, bad = make_cases(arguments.model, arguments.data)
    except vqa_tf.UserError as error:
        sys.exit(str(error))

    with server(arguments.model) as (address, process_id), ThreadPoolExecutor(arguments.clients) as pool:
        memory = [(start := time.monotonic(), resident_megabytes(process_id))]
        clients = [
            pool.submit(client, address, good, bad, seed, start + arguments.seconds)
            for seed in range(arguments.clients)
        ]
        for period in range(1, PERIODS + 1):
            wait(clients, timeout=start + arguments.seconds * period / PERIODS - time.monotonic())
            memory.append((time.monotonic(), resident_megabytes(process_id)))
        results = [result for finished in clients for result in finished.result()]
    report(results, memory)


if __name__ == "__main__":
    main()
