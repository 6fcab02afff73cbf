"""Rescaling features so that the directions in which images of one class vary count for less."""

import torch
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means


def whitening(differences: Tensor, shrinkage: float) -> Tensor:
    """The matrix that whitens these differences, with their covariance shrunk towards a multiple of the identity."""
    covariance = (differences.T @ differences).cpu().double()
    identity = torch.eye(len(covariance), dtype=torch.float64)
    # Without any differences, as when each class has one image, only the identity remains.
    covariance = torch.lerp(covariance / covariance.diag().mean().clamp(min=1e-12), identity, shrinkage)
    factor = torch.linalg.cholesky(covariance)
    return torch.linalg.solve_triangular(factor, identity, upper=False).T.to(differences)


def within_class_differences(points: Tensor, labels: Tensor) -> Tensor:
    """Each labelled point minus its class's mean."""
    points, labels = points[labels >= 0], labels[labels >= 0]
    return points - cluster_means(points, labels, int(labels.max()) + 1)[labels]
