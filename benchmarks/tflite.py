"""One answer on one thread, the photo already encoded: our int8 bundle against the stock conversion."""

import itertools

import numpy as np

import vqa_tf
from benchmarks.inputs import FEATURE_SIZE, Inputs
from benchmarks.race import race
from benchmarks.training import SIZES, WIDTH
from vqa_tf.answering.bundle import Bundle
from vqa_tf.core.conversion import to_tflite
from vqa_tf.core.litert import signature_runner
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.reading import read_questions


def stock_model(words: int, answers: int, steps: int) -> bytes:
    """Architecture 1 from stock layers. Only unrolled does its LSTM convert to built-in ops."""
    layers = keras.layers
    tokens, features = keras.Input((steps,), 1, "int32"), keras.Input((FEATURE_SIZE,), 1)
    embedded = keras.ops.tanh(layers.Embedding(words, WIDTH)(tokens))
    lstm = layers.LSTM(WIDTH, return_state=True, unroll=True)
    lstm.supports_masking = True  # or Keras 3.16 warns that it drops the mask
    _, hidden, cell = lstm(embedded, mask=keras.ops.greater(tokens, 0))
    question = layers.Dense(2 * WIDTH, "tanh")(layers.concatenate([cell, hidden]))
    scores = layers.Dense(answers, "softmax")(question * (1 + layers.Dense(2 * WIDTH, "tanh")(features)))
    model = keras.Model([tokens, features], scores)
    specs = {"tokens": tf.TensorSpec(tokens.shape, tf.int32), "features": tf.TensorSpec(features.shape)}
    return to_tflite(lambda tokens, features: {"scores": model([tokens, features])}, specs, "int8", "answer")


def answer(inputs: Inputs) -> float:
    data, vectors = inputs.questions
    model = vqa_tf.train(data, **SIZES, features=vectors, steps=1, runs=inputs.scratch)
    vqa_tf.export(model, format="tflite", out=inputs.scratch / "bundle", precision="int8")
    bundle, features = Bundle(inputs.scratch / "bundle", threads=1), np.ones((1, FEATURE_SIZE), np.float32)
    code, steps = bundle.encode(b"", {"vector_0": features}), bundle.manifest["max_words"]
    (inputs.scratch / "stock.tflite").write_bytes(stock_model(len(bundle.vocabulary), len(bundle.answers), steps))
    stock = signature_runner(inputs.scratch / "stock.tflite", threads=1)
    questions = itertools.cycle(example.question for example in read_questions(data).examples)

    def ours() -> int:
        return len([bundle.answer(code, next(questions))])

    def theirs() -> int:
        return len(stock(tokens=bundle.vocabulary.encode([next(questions)], steps), features=features))

    return race("answers", {"vqa-tf": ours, f"stock, unrolled to {steps} steps": theirs}, seconds=1)
