"""An LSTM with a linear head."""

import torch
from torch import Tensor, nn


class Lstm(nn.Module):
    """`hidden_head` adds the AC-LSTM's ReLU layer, which gives that network with no modulation."""

    def __init__(self, hidden: int = 15, layers: int = 1, hidden_head: bool = False) -> None:
        super().__init__()
        self.rnn = nn.LSTM(2, hidden, layers, batch_first=True)
        self.fc_hid = nn.Linear(hidden, hidden) if hidden_head else None
        self.fc_out = nn.Linear(hidden, 2)

    def forward(self, x: Tensor) -> Tensor:
        state = self.rnn(x)[0]
        if self.fc_hid is not None:
            state = torch.relu(self.fc_hid(state))
        output: Tensor = self.fc_out(state)
        return output


Network = Lstm
