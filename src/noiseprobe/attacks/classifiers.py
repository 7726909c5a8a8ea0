"""Training of the small classifiers of the shadow-model attacks, on auxiliary data only."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from noiseprobe.store.codecs import Array

MAX_EPOCHS = 1000
EARLY_STOPPING_EPOCHS = 30  # without an improvement of the validation loss
MIN_LOSS_IMPROVEMENT = 1e-3
VALIDATION_DIVISOR = 5  # One row in this many is used for validation.
MAX_BATCH_SIZE = 128

Scorer = Callable[[Array], Array]


def train_classifier(
    build_network: Callable[[], nn.Module], features: Array, is_member: Array, *, learning_rate: float, seed: int
) -> Scorer:
    """Train a binary classifier with early stopping.

    Args:
        build_network: Creates an untrained network with two logits.
        features: The network's input for each image.
        is_member: The label of each image.
        learning_rate: The learning rate of Adam.
        seed: Determines the initialization, the validation split and the batch order.

    Returns:
        A function from features to the log-odds of membership, with the weights of the best epoch.
    """
    inputs, labels = torch.tensor(features, dtype=torch.float32), torch.tensor(is_member).long()
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network, permutation = build_network(), torch.randperm(len(inputs))
        validation_rows, training_rows = permutation.tensor_split([max(1, len(inputs) // VALIDATION_DIVISOR)])
        batch_count = math.ceil(len(training_rows) / MAX_BATCH_SIZE)
        optimizer = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True)
        best_network, best_epoch, best_loss = network, 0, np.inf
        for epoch in range(MAX_EPOCHS):
            network.train()
            for rows in training_rows[torch.randperm(len(training_rows))].tensor_split(batch_count):
                functional.cross_entropy(network(inputs[rows]), labels[rows]).backward()
                optimizer.step()
                optimizer.zero_grad()
            with torch.no_grad():
                loss = float(functional.cross_entropy(network.eval()(inputs[validation_rows]), labels[validation_rows]))
            if loss < best_loss - MIN_LOSS_IMPROVEMENT:
                best_network, best_epoch, best_loss = copy.deepcopy(network), epoch, loss
            elif epoch - best_epoch >= EARLY_STOPPING_EPOCHS:
                break

    @torch.no_grad()
    def compute_log_odds(features: Array) -> Array:
        return np.asarray(best_network(torch.tensor(features, dtype=torch.float32)).diff()[:, 0].double().numpy())

    return compute_log_odds
