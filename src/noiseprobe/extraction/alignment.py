"""The alignment of pairs of thumbnails, and the distance between their detail."""

from typing import NamedTuple

import torch
from torch import Tensor

THUMBNAIL_SIZE = 48
CONTRAST_SIGMA = 0.073  # as a fraction of the side
CONTRAST_FLOOR = 0.3  # relative to the image's RMS detail; fainter regions are not amplified
MIN_DETAIL = 0.25  # an RMS in 8-bit levels, below which an image has nothing to identify it
MAX_STEP = 0.06  # of a scale or an offset, in one step
BORDER = 0.125  # at each end of the range from -1 to 1; the filters lack the pixels beyond an edge
MIN_OVERLAP = 0.35  # the fraction of the image on which an aligned sample must be compared


class Band(NamedTuple):
    """A difference of Gaussians, with `sigmas` in thumbnail pixels, and the side of the grid that samples it."""

    grid_size: int
    sigmas: tuple[float, float]


COARSE_BAND, FINE_BAND = Band(16, (1.8, 4.0)), Band(THUMBNAIL_SIZE, (0.8, 1.7))


def align_pairs(images: Tensor, samples: Tensor, warps: Tensor, band: Band, step_count: int) -> tuple[Tensor, Tensor]:
    """Align each sample with its image (Lucas-Kanade), and measure the fraction of detail that it does not explain.

    The image's luminance is regressed on the sample's three channels, which absorbs any linear change of colors.

    Args:
        images: The luminance of thumbnails, with one channel.
        samples: RGB thumbnails, channels first.
        warps: The initial maps from an image's coordinates to its sample's, of shape (pair, axis, 2). Each axis, y
            and then x, has a scale and an offset. Coordinates run from -1 to 1, and a negative scale mirrors.
        band: The detail to compare.
        step_count: The number of alignments that are tried.

    Returns:
        The least distance of each pair, and the refined `warps`.
    """
    centers, (scales, offsets) = compute_centers(band.grid_size), warps.split(1, dim=2)
    templates = _extract_detail(images, centers.expand(1, 2, -1), torch.tensor(1), band).flatten(1)[..., None]
    distances = torch.ones(len(images))
    for _ in range(step_count):
        positions = centers * scales + offsets
        is_inside = torch.maximum(positions.abs(), centers.abs()) < 1 - BORDER
        mask = (is_inside[:, 0, :, None] & is_inside[:, 1, None]).view_as(templates).float()
        channels, expected = _extract_detail(samples, positions, scales, band).flatten(2).mT, templates * mask
        prediction = channels @ _solve_least_squares(channels * mask, expected)
        residuals = expected - prediction * mask
        errors, energies = (values.square().sum(dim=(1, 2)) for values in (residuals, expected))
        is_valid = (mask.mean(dim=(1, 2)) >= MIN_OVERLAP) & (energies > 1)
        distances = torch.minimum(distances, torch.where(is_valid, errors / energies, 1))

        square = prediction.view(-1, band.grid_size, band.grid_size)
        dy, dx = torch.gradient(square, spacing=2 / band.grid_size, dim=(1, 2))
        jacobian = torch.stack([dy * centers[:, None], dx * centers, dy, dx, square], dim=1).flatten(2).mT
        steps = _solve_least_squares(jacobian * mask, residuals).clamp(-MAX_STEP, MAX_STEP)
        scales, offsets = scales * (1 + steps[:, :2]), offsets + scales * steps[:, 2:4]
    return distances, torch.cat([scales, offsets], dim=2)


def apply_band_pass(images: Tensor, positions: Tensor, scales: Tensor, band: Band) -> Tensor:
    """Sample the detail of `images` on grids whose coordinates `positions` have the shape (grid, axis, point)."""
    fine, coarse = (_resample(images, positions, sigma / THUMBNAIL_SIZE * scales) for sigma in band.sigmas)
    return fine - coarse


def compute_centers(count: int) -> Tensor:
    """Return the centers of `count` cells between -1 and 1."""
    return (2 * torch.arange(count) + 1) / count - 1


def _extract_detail(images: Tensor, positions: Tensor, scales: Tensor, band: Band) -> Tensor:
    """Band-pass `images`, and equalize the local contrast so that no single outline dominates a comparison."""
    detail = apply_band_pass(images, positions, scales, band)
    energy = detail.square().mean(dim=1, keepdim=True)
    mean_energy = energy.mean(dim=(2, 3), keepdim=True)
    local_energy = _resample(energy, compute_centers(band.grid_size).expand(1, 2, -1), torch.tensor(CONTRAST_SIGMA))
    contrast = local_energy + CONTRAST_FLOOR**2 * mean_energy
    return detail * torch.where(mean_energy > MIN_DETAIL**2, contrast.rsqrt(), 0)


def _resample(images: Tensor, positions: Tensor, sigmas: Tensor) -> Tensor:
    """Sample `images` through Gaussians whose `sigmas` are fractions of the side."""
    exponents = ((positions.clamp(-1, 1)[..., None] - compute_centers(images.shape[-1])) / sigmas[..., None]) ** 2 / -8
    weights = exponents.clamp(min=-30).softmax(dim=-1)  # the limit avoids slow subnormal numbers
    return weights[:, None, 0] @ images @ weights[:, None, 1].mT


def _solve_least_squares(inputs: Tensor, outputs: Tensor) -> Tensor:
    """The small ridge term keeps the solution finite for equal channels and for blank images."""
    gram_matrix = inputs.mT @ inputs + 0.1 * torch.eye(inputs.shape[2])
    return torch.as_tensor(torch.linalg.solve(gram_matrix, inputs.mT @ outputs))
