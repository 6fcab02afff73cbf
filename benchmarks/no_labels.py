"""Clustering without any label, against UMAP with HDBSCAN and against EVoC, on the same features of one pass.

python -m benchmarks.no_labels [DATA...]    needs the extra ncdbench[bench]
"""

import numpy as np
import torch
from evoc import EVoC
from sklearn.cluster import HDBSCAN
from umap import UMAP

from benchmarks.domains import Domain, domains, print_means
from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.kmeans import cluster_means, nearest


def umap_hdbscan(features: np.ndarray) -> np.ndarray:
    points = UMAP(n_components=10, min_dist=0, metric="cosine", random_state=0, n_jobs=1).fit_transform(features)
    return HDBSCAN(min_cluster_size=5, copy=True).fit_predict(points)


def without_noise(features: torch.Tensor, found: np.ndarray) -> torch.Tensor:
    """What a library calls noise joins the nearest cluster, or it would simply count as wrong."""
    clusters = torch.from_numpy(found).long()
    centres = cluster_means(features[clusters >= 0], clusters[clusters >= 0], int(clusters.max()) + 1)
    return clusters.where(clusters >= 0, nearest(features, centres)[1])


def trial(domain: Domain) -> dict:
    features, nothing = domain.centre, torch.full_like(domain.truth, -1)
    ours = sort_features(features, nothing)
    found = {
        "UMAP and HDBSCAN": without_noise(features, umap_hdbscan(features.numpy())),
        "EVoC": without_noise(features, EVoC(random_state=0).fit_predict(features.numpy())),
        "ncdbench": ours.clusters,
        "with the true count": sort_features(features, nothing, domain.classes).clusters,
    }
    scores = {name: domain.accuracy(clusters, nothing < 0) for name, clusters in found.items()}
    return {"data": domain.name, **scores, "count off by %": 100 * abs(len(ours.model.centres) / domain.classes - 1)}


if __name__ == "__main__":
    print_means([trial(domain) for domain in domains()])
