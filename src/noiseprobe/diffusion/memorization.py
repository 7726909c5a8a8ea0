"""The dependence of a prediction on its caption, which indicates memorization (Wen et al. 2024)."""

import torch
from torch import Tensor


def compute_caption_gap(conditional_output: Tensor, unconditional_output: Tensor) -> Tensor:
    """Return the L2 norm of the difference between the predictions with and without the caption, per image."""
    return torch.as_tensor((conditional_output - unconditional_output).flatten(1).norm(dim=1))


def compute_token_scores(caption_gaps: Tensor, token_embeddings: Tensor) -> Tensor:
    """Return the SS score at one timestep: the norm of each gap's gradient with respect to each token embedding."""
    (gradient,) = torch.autograd.grad(caption_gaps.sum(), token_embeddings, retain_graph=True)
    return torch.as_tensor(gradient.float().norm(dim=-1))
