import torch
from torch import Tensor, nn


class History(nn.Module):
    """Each sample's last `length` records. Samples count their own visits, because an epoch may skip some."""

    records: Tensor
    visits: Tensor

    def __init__(self, num_samples: int, length: int, *shape: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.length = length
        self.register_buffer("records", torch.zeros(num_samples, length, *shape, dtype=dtype))
        self.register_buffer("visits", torch.zeros(num_samples, dtype=torch.int32))

    def read(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The samples' records in no particular order, and a [B, length] mask of those that are filled."""
        return self.records[indices], self._slots() < self.visits[indices, None]

    def mean(self, indices: Tensor, default: Tensor) -> Tensor:
        """Of records that are vectors; `default` stands in where a sample has none."""
        visits = self.visits[indices, None]
        return torch.where(visits > 0, self.records[indices].sum(1) / visits.clamp(1, self.length), default)

    def append(self, indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Like `read`, with the values added. They are stored in training mode only."""
        visits = self.visits[indices]
        newest = self._slots() == (visits % self.length)[:, None]
        values = values.detach().to(self.records.dtype).unsqueeze(1)
        records = torch.where(newest.view(*newest.shape, *[1] * (values.ndim - 2)), values, self.records[indices])
        if self.training:
            self.records[indices] = records
            self.visits[indices] = visits + 1
        return records, self._slots() <= visits[:, None]

    def clear(self) -> None:
        self.records.zero_()
        self.visits.zero_()

    def _slots(self) -> Tensor:
        return torch.arange(self.length, device=self.visits.device)


class RunningMean(nn.Module):
    """Each sample's mean over all its records, with the interface of `History`."""

    total: Tensor
    visits: Tensor

    def __init__(self, num_samples: int, width: int) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(num_samples, width))
        self.register_buffer("visits", torch.zeros(num_samples, dtype=torch.int32))

    def mean(self, indices: Tensor, default: Tensor) -> Tensor:
        visits = self.visits[indices, None]
        return torch.where(visits > 0, self.total[indices] / visits.clamp_min(1), default)

    def append(self, indices: Tensor, values: Tensor) -> None:
        if self.training:
            self.total[indices] += values.detach().to(self.total.dtype)
            self.visits[indices] += 1


def class_history(num_samples: int, length: int, num_classes: int) -> History:
    return History(num_samples, length, dtype=torch.int16 if num_classes <= 2**15 else torch.int32)


def votes(classes: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
    """For each record, how many of the sample's records name its class; and the entropy of those frequencies."""
    agreeing = ((classes[:, :, None] == classes[:, None, :]) & filled[:, None, :]).sum(2) * filled
    total = filled.sum(1, keepdim=True).clamp_min(1)
    return agreeing, ((total / agreeing.clamp_min(1)).log() * filled / total).sum(1)
