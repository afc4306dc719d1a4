"""`pretrain-ae` at width 512: its speed, its time to a perplexity, and its memory."""

import math
import os
import subprocess
import sys
import time

import numpy as np
import torch

import vqa_tf
from benchmarks import torch_models
from benchmarks.inputs import Inputs, write_zipf_text
from benchmarks.race import Contestant, race
from benchmarks.training import RATE, WIDTH, our_steps
from vqa_tf.models.autoencoder import Autoencoder
from vqa_tf.models.network import Blueprint
from vqa_tf.settings.training import ModelSettings, PretrainSettings
from vqa_tf.text.corpus import Corpus
from vqa_tf.text.tokenizer import Vocabulary
from vqa_tf.training.optimizer import learning_rate
from vqa_tf.training.pretraining.autoencoder_task import (
    CorpusStatistics,
    autoencoder_task,
    corpus_sentences,
    word_prior,
)

WORDS, SENTENCES = 55_000, 60_000
CHOSEN = {"embedding_size": WIDTH, "lstm_size": WIDTH, "batch_size": 128}
SETTINGS = PretrainSettings(**CHOSEN)


def speed(inputs: Inputs) -> float:
    statistics = CorpusStatistics(Corpus([write_zipf_text(inputs.scratch / "zipf.txt", WORDS, SENTENCES)]))
    vocabulary = Vocabulary(f"w{rank}" for rank in range(WORDS))
    shape = ModelSettings(embedding_size=WIDTH, lstm_size=WIDTH, max_words=SETTINGS.max_words, dropout=SETTINGS.dropout)
    task = autoencoder_task(
        Autoencoder(Blueprint(shape, vocabulary, [], {})), corpus_sentences(statistics, vocabulary, SETTINGS), SETTINGS
    )
    tokens = vocabulary.encode([" ".join(words) for words in statistics.corpus], SETTINGS.max_words)

    def peer_steps(adaptive: bool) -> Contestant:
        peer = torch_models.Autoencoder(word_prior(statistics, vocabulary), WIDTH, SETTINGS.dropout, adaptive)
        step, batches = torch_models.stepper(peer), torch_models.endless_buckets(tokens, SETTINGS.batch_size)

        def work() -> int:
            rows, sentences = next(batches)
            step(peer(sentences, SETTINGS.word_dropout), RATE)
            return len(rows)

        return work

    peers = {"PyTorch, full softmax": peer_steps(False), "PyTorch, adaptive softmax": peer_steps(True)}
    return race("sentences", {"vqa-tf": our_steps(task, SETTINGS, statistics.training_sentences), **peers}, seconds=4)


def perplexity(inputs: Inputs) -> float:
    """The peer trains for one epoch. We train for more and more steps until we do as well, whole command timed."""
    corpus = inputs.corpus or write_zipf_text(inputs.scratch / "small.txt", 8000, 20_000)
    statistics = CorpusStatistics(Corpus([corpus]))
    vocabulary, held_out = (
        Vocabulary(word for word, _ in statistics.word_counts.most_common(20_000)),
        set(statistics.held_out),
    )
    sentences = [text for words in statistics.corpus if (text := " ".join(words)) not in held_out]
    training, validation = (vocabulary.encode(texts, SETTINGS.max_words) for texts in (sentences, statistics.held_out))

    started, random = time.perf_counter(), np.random.default_rng(0)
    torch.manual_seed(0)
    peer = torch_models.Autoencoder(word_prior(statistics, vocabulary), WIDTH, SETTINGS.dropout)
    step, batches = torch_models.stepper(peer), torch_models.buckets(training, SETTINGS.batch_size, random)
    for number, (_, batch) in enumerate(batches):
        step(peer(batch, SETTINGS.word_dropout), learning_rate(SETTINGS, number, len(batches)))
    with torch.inference_mode():
        parts = [
            (peer.eval()(batch).item(), batch.numel() + len(batch))
            for _, batch in torch_models.buckets(validation, 64, random)
        ]
    losses, words = zip(*parts, strict=True)
    target, peer_seconds = math.exp(np.average(losses, weights=words)), time.perf_counter() - started
    print(
        f"  PyTorch, full softmax: perplexity {target:.2f} after {len(batches)} steps, {peer_seconds:.0f} s", flush=True
    )

    for share in (1, 1.25, 1.6, 2):
        started, steps = time.perf_counter(), round(share * len(batches))
        reached = vqa_tf.pretrain_ae(corpus=corpus, **CHOSEN, steps=steps, runs=inputs.scratch).perplexity
        seconds = time.perf_counter() - started
        print(f"  vqa-tf: perplexity {reached:.2f} after {steps} steps, {seconds:.0f} s", flush=True)
        if reached <= target:
            return peer_seconds / seconds
    return 0


def memory(inputs: Inputs) -> float:
    """Peak memory of the command on a corpus, over that on one ten times the size."""
    peaks = []
    for sentences in (100_000, 1_000_000):
        corpus = write_zipf_text(inputs.scratch / f"{sentences}.txt", 20_000, sentences)
        command = [
            sys.executable,
            "-m",
            "vqa_tf.cli",
            "pretrain-ae",
            "--corpus",
            corpus,
            "--steps",
            "100",
            "--runs",
            inputs.scratch,
        ]
        # Through a small go-between, since a process inherits the peak of the one that forked it.
        report = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        report += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        peaks.append(int(subprocess.check_output([sys.executable, "-c", report, *map(os.fspath, command)])) / 1024)
        print(f"  {sentences:9,} sentences: {peaks[-1]:.0f} MiB", flush=True)
    return peaks[0] / peaks[1]
