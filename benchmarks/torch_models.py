"""The same models in PyTorch, at its best on a CPU: batches bucketed by length, fused LSTM, fused AdamW."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

torch.set_flush_denormal(True)


class Architecture1(nn.Module):
    def __init__(self, words: int, answers: int, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding, self.lstm, self.drop = nn.Embedding(words, width), nn.LSTM(width, width), nn.Dropout(dropout)
        self.question, self.photo = nn.Linear(2 * width, 2 * width), nn.Linear(features, 2 * width)
        self.answers = nn.Linear(2 * width, answers)

    def forward(self, tokens: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        _, (hidden, cell) = self.lstm(self.drop(self.embedding(tokens.T)).tanh())
        question = self.question(self.drop(torch.cat([cell[0], hidden[0]], 1))).tanh()
        return self.answers(self.drop(question * (1 + self.photo(self.drop(features)).tanh())))


class Architecture2(nn.Module):
    def __init__(self, words: int, answers: int, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding, self.lstm, self.drop = nn.Embedding(words, width), nn.LSTM(width, width), nn.Dropout(dropout)
        self.photo, self.answers = nn.Linear(features, width), nn.Linear(width, answers)

    def forward(self, tokens: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        words = self.embedding(functional.pad(tokens, (1, 0), value=2).T)
        _, (hidden, _) = self.lstm(torch.cat([self.photo(self.drop(features))[None], words]))
        return self.answers(self.drop(hidden[0]))


class Autoencoder(nn.Module):
    """Architecture 1's, started as ours is."""

    def __init__(self, prior: np.ndarray, width: int, dropout: float, adaptive: bool = False) -> None:
        super().__init__()
        words, self.drop, self.adaptive = len(prior), nn.Dropout(dropout), adaptive
        self.embedding, self.encoder, self.decoder = (
            nn.Embedding(words, width),
            nn.LSTM(width, width),
            nn.LSTM(width, width),
        )
        nn.init.normal_(self.embedding.weight, std=0.3)
        for lstm in (self.encoder, self.decoder):
            lstm.bias_ih_l0.data[width : 2 * width] = 1  # the forget gate
        if adaptive:
            self.softmax = nn.AdaptiveLogSoftmaxWithLoss(width, words, [2000, 10_000])
        else:
            self.softmax = nn.Linear(width, words)
            self.softmax.bias.data = torch.from_numpy(prior.copy())

    def forward(self, sentences: torch.Tensor, word_dropout: float = 0) -> torch.Tensor:
        """The mean cross-entropy of each word and END."""
        shown = sentences.masked_fill(torch.rand(sentences.shape) < word_dropout, 1)
        _, state = self.encoder(self.drop(self.embedding(shown.T)).tanh())
        states, _ = self.decoder(self.drop(self.embedding(functional.pad(sentences, (1, 0), value=2).T)).tanh(), state)
        states, targets = self.drop(states).flatten(0, 1), functional.pad(sentences, (0, 1), value=3).T.flatten()
        return (
            self.softmax(states, targets).loss
            if self.adaptive
            else functional.cross_entropy(self.softmax(states), targets)
        )


def buckets(tokens: np.ndarray, size: int, random: np.random.Generator) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """One epoch of rows and their tokens. A batch's rows are equally long, so there is no padding."""
    lengths = (tokens > 0).sum(axis=1)
    batches = []
    for length in np.unique(lengths):
        rows = random.permutation(np.flatnonzero(lengths == length))
        for part in np.array_split(rows, max(1, round(len(rows) / size))):
            batches.append((torch.from_numpy(part), torch.from_numpy(tokens[part, :length]).long()))
    return [batches[index] for index in random.permutation(len(batches))]


def endless_buckets(tokens: np.ndarray, size: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    return itertools.chain.from_iterable(
        buckets(tokens, size, np.random.default_rng(epoch)) for epoch in itertools.count()
    )


def stepper(model: nn.Module) -> Callable[[torch.Tensor, float], None]:
    sparse = [layer.weight for layer in model.modules() if getattr(layer, "sparse", False)]
    dense = [weight for weight in model.parameters() if not any(weight is other for other in sparse)]
    optimizers = [torch.optim.AdamW(dense, weight_decay=0.1, fused=True)]
    optimizers += [torch.optim.SparseAdam(sparse)] if sparse else []

    def step(loss: torch.Tensor, rate: float) -> None:
        loss.backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()

    return step
