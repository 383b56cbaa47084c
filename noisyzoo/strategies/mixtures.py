"""Two-component mixtures of per-sample losses, fitted on the CPU between epochs."""

import warnings

import numpy as np
import torch
from torch import Tensor

TABLE_POINTS = 100


def clean_probability(losses: Tensor) -> Tensor:
    """The posterior of the Gaussian with the lower mean. Losses that do not differ are all clean.

    Rows hold the losses of several epochs, which are scaled to [0, 1] and then averaged.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    epochs = [row for row in np.atleast_2d(losses.detach().cpu().double().numpy()) if np.ptp(row) >= 1e-12]
    if not epochs:
        return losses.new_ones(losses.shape[-1])
    scaled = np.mean([(row - row.min()) / np.ptp(row) for row in epochs], 0)[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # ten iterations are the method's own limit
        mixture.fit(scaled)
    return torch.from_numpy(mixture.predict_proba(scaled)[:, mixture.means_.argmin()]).to(losses.device, losses.dtype)


def wrong_probability_table(scaled_losses: Tensor) -> Tensor:
    """Fit two betas to values in (0, 1), and tabulate the upper one's posterior, held constant past its peak."""
    values = scaled_losses.detach().cpu().double().clamp(1e-4, 1 - 1e-4)
    a, b, weights = torch.tensor([[1.0, 2.0], [2.0, 1.0], [0.5, 0.5]]).double()[..., None]

    def densities(points: Tensor) -> Tensor:
        return weights * torch.distributions.Beta(a, b).log_prob(points).exp()

    for _ in range(10):
        membership = densities(values).clamp_min(1e-12)
        membership = membership / membership.sum(0)
        mass = membership.sum(1, keepdim=True)
        mean = (membership * values).sum(1, keepdim=True) / mass
        variance = ((membership * (values - mean) ** 2).sum(1, keepdim=True) / mass).clamp_min(1e-8)
        a = mean * (mean * (1 - mean) / variance - 1).clamp_min(1e-3)
        b, weights = a * (1 - mean) / mean, mass / mass.sum()
    lower, upper = densities(torch.linspace(1e-12, 1 - 1e-12, TABLE_POINTS, dtype=torch.float64))
    table = upper / (lower + upper + 1e-12)
    table[table.argmax() :] = table.max()
    return table.float()
