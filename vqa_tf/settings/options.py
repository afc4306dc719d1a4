"""The keyword arguments of the public functions, as types that an editor completes and mypy checks.

`FooOptions` has a key for each field of `FooSettings`, which holds the defaults, the limits and the descriptions.
The types here are wider, since a path may be given as a string and a list as a single value.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from vqa_tf.settings.training import ArchitectureName

PathLike = str | Path
Paths = PathLike | Sequence[PathLike]


class DataOptions(TypedDict, total=False):
    images: PathLike | None
    annotations: PathLike | None
    column: Sequence[str]
    sheet: str | None
    question: str | None
    first_index: int | None


class PhotoOptions(TypedDict, total=False):
    features: PathLike


class FeatureOptions(PhotoOptions, DataOptions, total=False):
    grid: bool
    shard: str


class SeedOptions(TypedDict, total=False):
    seed: int


class CorpusOptions(TypedDict, total=False):
    corpus: Paths


class VectorOptions(TypedDict, total=False):
    vectors: PathLike | None


class NovelOptions(TypedDict, total=False):
    novel_words: PathLike | None


class SplitOptions(SeedOptions, NovelOptions, DataOptions, total=False):
    group: str | None
    random: bool
    share: float
    clusters: int
    min_count: int


class VocabOptions(SeedOptions, VectorOptions, CorpusOptions, NovelOptions, DataOptions, total=False):
    similarity: float
    neighbours: int
    min_count: int
    max_size: int
    setting: Literal["train", "oracle", "general", "corpus"]


class PairOptions(SeedOptions, CorpusOptions, total=False):
    vocab: PathLike | None
    photos: int
    sentences: int


class EncoderOptions(PhotoOptions, total=False):
    arch: ArchitectureName | Literal[1, 2]
    embedding_size: int
    lstm_size: int
    lstm_layers: int
    dropout: float
    max_words: int
    centre_features: bool
    share_prefixes: bool


class ModelOptions(EncoderOptions, total=False):
    fusion_size: int
    skip_connection: bool
    encoder: Literal["bow", "mean", "lstm"]
    fit_routes: bool
    attention: Literal["parallel", "alternating", "report"]
    cell_places: bool
    attention_size: int
    phrases: bool


class FitOptions(SeedOptions, total=False):
    out: PathLike | None
    runs: PathLike
    recipe: PathLike | None
    epochs: int | None
    steps: int | None
    batch_size: int | None
    optimizer: Literal["adamw", "adam", "rmsprop", "sgd"]
    learning_rate: float
    schedule: Literal["one-cycle", "exponential", "staircase", "constant"]
    decay_factor: float
    decay_steps: int
    momentum: float
    weight_decay: float
    clip_value: float
    uniform_init: float


class TrainOptions(FitOptions, ModelOptions, NovelOptions, DataOptions, total=False):
    val: PathLike | None
    group: str | None
    vocab: PathLike | None
    vectors: PathLike | None
    init: PathLike | None
    word_dropout: float
    max_answers: int
    answers: Literal["train", "open"] | None
    absence: float
    person_weight: float
    targets: Literal["soft", "modal"]


class PretrainOptions(FitOptions, EncoderOptions, NovelOptions, VectorOptions, CorpusOptions, total=False):
    vocab: PathLike | None
    init: PathLike | None
    pairs: PathLike | None
    word_dropout: float
    sampled_words: int


class AttributeOptions(FitOptions, NovelOptions, PhotoOptions, DataOptions, total=False):
    exclude: Paths
    attributes: int
    hidden_size: int
    vgg_head: bool


class ExperimentOptions(NovelOptions, VectorOptions, CorpusOptions, total=False):
    data: PathLike | None
    original: PathLike | None
    classes: PathLike | None
    captions: Paths
    more_captions: Paths
    glove: PathLike | None
    at_epochs: int | Sequence[int]
    seeds: int | Sequence[int]
    only: Sequence[str]
    out: PathLike | None


class PrecomputedOptions(TypedDict, total=False):
    precomputed: PathLike | None


class AnswerOptions(PrecomputedOptions, total=False):
    remote_model: str | None
    min_score: float
    as_written: bool


class AskOptions(AnswerOptions, total=False):
    top: int
    choice: Sequence[str]
    explain: PathLike | None
    out: PathLike | None
    overwrite: bool


class PredictOptions(AnswerOptions, DataOptions, total=False):
    out: PathLike | None
    overwrite: bool


class EvaluateOptions(NovelOptions, AnswerOptions, DataOptions, total=False):
    results: PathLike | None
    rule: Literal["normalized", "current", "legacy", "three-of-ten", "exact"] | None
    open_ended: bool
    against: PathLike | None
    report: PathLike | None
    overwrite: bool


class ServeOptions(AnswerOptions, total=False):
    host: str
    port: int
    allow_origin: Sequence[str]


class ReviewOptions(DataOptions, total=False):
    port: int


class CaseOptions(PrecomputedOptions, DataOptions, total=False):
    rows: int


class VerifyOptions(CaseOptions, total=False):
    model: PathLike | None


class ExportOptions(CaseOptions, total=False):
    data: PathLike | None
    precision: Literal["float32", "float16", "int8"] | None
    overwrite: bool
