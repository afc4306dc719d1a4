"""Training jobs in processes of their own, alone or as workers on loopback. A job is a command and its arguments."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import vqa_tf
from vqa_tf.core.errors import UserError


def run(job):
    arguments = {name: value for name, value in job.items() if name not in ("command", "killed_at")}
    return getattr(vqa_tf, job["command"])(**arguments)


@contextlib.contextmanager
def started(jobs, folder, devices=1, **environment):
    """Gives a function that waits for the process, and returns its status, each job's outcome and its messages."""
    Path(folder).mkdir(exist_ok=True)
    command = [sys.executable, "-P", __file__, str(devices), json.dumps(jobs, default=str)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | environment, **pipes) as process:

        def result():
            output, errors = process.communicate(timeout=240)
            return process.returncode, list(map(json.loads, output.splitlines())), errors

        try:
            yield result
        finally:
            process.kill()


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


def as_cluster(jobs_by_worker, parent):
    """Worker N works in `parent`/N, so relative paths are not shared."""
    cluster = {"worker": free_addresses(len(jobs_by_worker))}
    with contextlib.ExitStack() as stack:
        results = []
        for index, jobs in enumerate(jobs_by_worker):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            results.append(stack.enter_context(started(jobs, parent / str(index), TF_CONFIG=config)))
        return [result() for result in results]


def _run_up_to(job):
    """Leaves the job stuck in mid-run, so that one start of TensorFlow and one kill serve several jobs."""
    from vqa_tf.training import loop, optimizer

    reached = threading.Event()

    def rate(settings, step, steps):
        # The last checkpoint is a few steps old, as it would be in life.
        loop._MAX_UNSAVED_SECONDS = 0 if step < job["killed_at"] - 2 else 120
        if step == job["killed_at"]:
            reached.set()
            threading.Event().wait()
        return optimizer.learning_rate(settings, step, steps)

    loop.learning_rate = rate
    threading.Thread(target=run, args=[job], daemon=True).start()
    assert reached.wait(120)


def _main(devices, jobs):
    from vqa_tf.core.tensorflow_setup import tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
    for job in jobs:
        try:
            outcome = _run_up_to(job) if "killed_at" in job else run(job)
        except UserError as error:
            outcome = error
        print(json.dumps(str(outcome)), flush=True)
    if "killed_at" in jobs[-1]:
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _main(int(sys.argv[1]), json.loads(sys.argv[2]))
