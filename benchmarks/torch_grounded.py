"""The grounded model in PyTorch, with made-up text vectors. Its photo features come already scaled."""

import torch
from torch import nn
from torch.nn import functional

GLIMPSES, CELLS, CELL_SIZE = 2, 49, 128


class Grounded(nn.Module):
    def __init__(self, words: int, answers: int, features: int, width: int, fusion: int, dropout: float) -> None:
        super().__init__()
        self.texts, self.factors = torch.randn(max(words, answers), features), torch.full((words + answers,), 0.03)
        self.column, self.count = torch.arange(words).clamp(max=answers), answers
        self.drop, self.drop_words, self.lstm = nn.Dropout(dropout), nn.Dropout(dropout / 3), nn.LSTM(width, width)
        self.words, self.presence = nn.Linear(features, width), nn.Linear(4, width, bias=False)
        self.photo, self.cells = nn.Linear(features, fusion), nn.Linear(features, CELL_SIZE)
        self.picks, self.word_pointer = nn.Linear(width, GLIMPSES, bias=False), nn.Linear(width, 1, bias=False)
        self.queries, self.places = nn.Linear(2 * width, GLIMPSES * CELL_SIZE), nn.Linear(2 * width, GLIMPSES * CELLS)
        self.question, self.glimpses = nn.Linear(2 * width, fusion), nn.Linear(GLIMPSES * CELL_SIZE, fusion)
        self.hidden, self.gates = nn.Linear(2 * fusion, fusion), nn.Linear(fusion, 1 + GLIMPSES)
        self.wanted, self.pointer = nn.Linear(fusion, features), nn.Linear(fusion, 1)

    def forward(self, tokens: torch.Tensor, vector: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
        words, factors = self.texts[tokens], self.factors[tokens][..., None]
        whole, in_cells = torch.bmm(words, vector[..., None]) * factors, torch.bmm(words, grid.mT) * factors
        extents = [5 * (3 * (in_cells - level)).sigmoid().mean(2, keepdim=True) for level in (1.5, 3)]
        seen = torch.cat([whole, in_cells.amax(2, keepdim=True), *extents], 2)
        inputs = self.drop((self.words(self.drop_words(words)) + self.presence(seen)).tanh())
        outputs, (last, cell) = self.lstm(inputs.transpose(0, 1))
        outputs, state = outputs.transpose(0, 1), self.drop(torch.cat([cell[0], last[0]], 1))

        cells = self.cells(grid).tanh_()
        by_content = torch.bmm(self.queries(state).view(-1, GLIMPSES, CELL_SIZE), cells.mT) * CELL_SIZE**-0.5
        by_words = torch.bmm(self.picks(outputs).mT, in_cells)
        attention = (by_words + by_content + self.places(state).view(-1, GLIMPSES, CELLS)).softmax(2)
        looked_at = self.glimpses(self.drop(torch.bmm(attention, cells).flatten(1))).tanh()
        question, photo = self.question(state).tanh(), self.photo(self.drop(vector)).tanh()
        fused = self.drop(torch.cat([question * (1 + photo), question * looked_at], 1))
        hidden = self.drop(functional.gelu(self.hidden(fused)))

        gates = self.gates(hidden)
        evidence = gates[:, :1] * vector + torch.bmm(torch.bmm(gates[:, None, 1:], attention), grid)[:, 0]
        wanted = self.wanted(hidden) * vector.shape[1] ** -0.5
        match, presence = (torch.cat([wanted, evidence]) @ self.texts[: self.count].T).chunk(2)
        pointers = self.word_pointer(outputs)[..., 0] + self.pointer(hidden)
        pointed = torch.zeros(len(tokens), self.count + 1).scatter_add(1, self.column[tokens], pointers)
        return match + presence * self.factors[: self.count] + pointed[:, :-1]
