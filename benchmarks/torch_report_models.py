"""The models of Sharma et al. and co-attention in PyTorch.

A bag of words needs no buckets, so its batches keep a photo's questions together and project it once, as ours do.
Co-attention's are bucketed by length, so nothing is masked.
"""

import torch
from torch import nn
from torch.nn import functional

from vqa_tf.models.routed import ALTERNATIVE, COUNT_PREFIX, YES_NO_PREFIXES


class Mlp(nn.Module):
    def __init__(self, words: int, answers: int, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.words, self.drop = (
            nn.EmbeddingBag(words, width, mode="sum", sparse=True, padding_idx=0),
            nn.Dropout(dropout),
        )
        self.photo, self.hidden = nn.Linear(features, width, bias=False), nn.Linear(width, width)
        self.answers = nn.Linear(width, answers)

    def forward(self, tokens: torch.Tensor, features: torch.Tensor, photo: torch.Tensor) -> torch.Tensor:
        needed, index = photo.unique(return_inverse=True)
        joined = self.words(tokens) + self.photo(self.drop(features.index_select(0, needed))).index_select(0, index)
        return self.answers(self.drop(self.hidden(self.drop(joined.relu_())).relu_()))


class Routed(nn.Module):
    """Each network sees only its own rows, and has a loss of its own."""

    def __init__(self, ids: dict[str, int], answers: int, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.networks = nn.ModuleList(Mlp(len(ids), size, features, width, dropout) for size in (2, 100, answers))
        self.prefixes = torch.tensor([ids[word] for word in YES_NO_PREFIXES])
        self.how, self.alternative = ids[COUNT_PREFIX[0]], ids[ALTERNATIVE]
        self.many = ids[COUNT_PREFIX[1]]

    def loss(
        self, tokens: torch.Tensor, features: torch.Tensor, photo: torch.Tensor, answers: torch.Tensor
    ) -> torch.Tensor:
        is_yes_no = torch.isin(tokens[:, 0], self.prefixes) & (tokens != self.alternative).all(1)
        is_count = (tokens[:, 0] == self.how) & (tokens[:, 1] == self.many)
        total = 0
        for network, takes in zip(self.networks, (is_yes_no, is_count, ~(is_yes_no | is_count)), strict=True):
            if takes.any():  # which class is right does not change the work
                labels = answers[takes] % network.answers.out_features
                total += functional.cross_entropy(
                    network(tokens[takes], features, photo[takes]), labels, reduction="sum"
                )
        return total / len(tokens)


class _Attention(nn.Module):
    def __init__(self, width: int, size: int, dropout: float, guided: bool = True) -> None:
        super().__init__()
        self.keys, self.score, self.drop = (
            nn.Linear(width, size),
            nn.Parameter(torch.randn(size, 1)),
            nn.Dropout(dropout),
        )
        self.guide = nn.Linear(width, size, bias=False) if guided else None

    def forward(self, values: torch.Tensor, guide: torch.Tensor | None = None) -> torch.Tensor:
        keys = self.keys(values) if guide is None else self.keys(values) + self.guide(guide)[:, None]
        scores = torch.bmm(keys.tanh(), self.drop(self.score.expand(len(values), -1, -1)))
        return torch.bmm(scores.softmax(1).mT, values)[:, 0]


class CoAttention(nn.Module):
    """The alternating kind, with the same cheap dropout masks as ours."""

    def __init__(self, words: int, answers: int, channels: int, width: int, size: int, fusion: int, dropout: float):
        super().__init__()
        self.embedding, self.lstm, self.drop = nn.Embedding(words, width), nn.LSTM(width, width), nn.Dropout(dropout)
        self.cells, self.places = nn.Linear(channels, width, bias=False), nn.Parameter(torch.zeros(49, width))
        self.phrases = nn.ModuleList(nn.Linear(window * width, width) for window in (1, 2, 3))
        self.levels = nn.ModuleList(
            nn.ModuleList(_Attention(width, size, dropout, guided) for guided in (False, True, True)) for _ in range(3)
        )
        self.head = nn.ModuleList([nn.Linear(width, width), nn.Linear(2 * width, width), nn.Linear(2 * width, fusion)])
        self.answers = nn.Linear(fusion, answers)

    def forward(self, tokens: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
        cells = (self.cells(grid.mul_(self.drop(torch.ones_like(grid[:, :1])))) + self.places).tanh_()
        words = self.drop(self.embedding(tokens).tanh())
        around = functional.pad(words, (0, 0, 1, 1))
        windows = (words, torch.cat([words, around[:, 2:]], 2), torch.cat([around[:, :-2], words, around[:, 2:]], 2))
        one, two, three = (layer(window) for layer, window in zip(self.phrases, windows, strict=True))
        phrases = self.drop(one.maximum(two).maximum(three).tanh())
        read, hidden = self.lstm(phrases.transpose(0, 1))[0].transpose(0, 1).contiguous(), []
        for (first, on_cells, last), layer, level in zip(self.levels, self.head, (words, phrases, read), strict=True):
            photo = on_cells(cells, first(level))
            hidden = [layer(self.drop(torch.cat([last(level, photo) + photo, *hidden], 1))).tanh()]
        return self.answers(self.drop(hidden[0]))
