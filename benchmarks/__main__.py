"""make bench [DATA=questions] [CORPUS=text] [ONLY=key,key]. The last line is a JSON object of ratios."""

import argparse
import functools
import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks import blip, features, interfaces, other_commands, pretraining, scale, scoring, tflite, training
from benchmarks.inputs import Inputs

BENCHMARKS = {  # how to measure each ratio, and its target
    "train_arch1": (functools.partial(training.train, "1"), 2),
    "train_arch2": (functools.partial(training.train, "2"), 1.5),
    "train_grounded": (functools.partial(training.train, "grounded"), 1.5),
    "train_mlp": (functools.partial(training.train, "mlp"), 1),
    "train_routed": (functools.partial(training.train, "routed"), 1),
    "train_coattention": (functools.partial(training.train, "coattention"), 1),
    "predict": (training.predict, 3),
    "pretrain_ae": (pretraining.speed, 4),
    "tflite_answer": (tflite.answer, 5),
    "answer_blip": (blip.answer, blip.TARGET),
    "evaluate": (scoring.scoring, 10),
    **{
        f"features_{name}": (functools.partial(features.features, name), 3 if name == "vgg16" else 2)
        for name in features.PEERS
    },
    "train_full_size": (scale.full_size, 1),
    "pretrain_ae_memory": (pretraining.memory, 0.95),
    "pretrain_ae_perplexity": (pretraining.perplexity, 2),
    "interfaces": (interfaces.interfaces, None),
    "other_commands": (other_commands.other_commands, None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="questions, whose photos need not exist; by default, generated ones")
    parser.add_argument("--corpus", type=Path, help="text for the perplexity; by default, generated")
    parser.add_argument("--only", default=",".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.only.split(",")) - BENCHMARKS.keys():
        parser.error(f"no benchmark {unknown.pop()}; there are {', '.join(BENCHMARKS)}")
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["VQA_TF_CACHE"] = scratch
        inputs = Inputs(Path(scratch), arguments.data, arguments.corpus)
        for key in arguments.only.split(","):
            measure, target = BENCHMARKS[key]
            print(key, flush=True)
            started = time.perf_counter()
            if (ratio := measure(inputs)) is not None:
                ratios[key] = round(ratio, 2)
                print(f"  ratio {ratios[key]}, target {target}{'' if ratios[key] >= target else ': MISSED'}")
            print(f"  took {time.perf_counter() - started:.0f} s", flush=True)
    print(json.dumps(ratios))


main()
