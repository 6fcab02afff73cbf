"""The class count with 3 labels a class and with half labelled, what it costs, and whether more labels hurt.

python -m benchmarks.class_count [DATA...]
"""

import torch

from benchmarks.domains import Domain, domains, print_means
from ncdbench.clustering.automatic import sort_features

SEEDS = (0, 1)


def trial(domain: Domain, seed: int) -> dict:
    row: dict = {"data": domain.name}
    for title, each in ("3 labels", 3), ("half", 0.5):
        labels = domain.labels(each, seed)
        auto, given = (sort_features(domain.averaged, labels, classes) for classes in (None, domain.classes))
        row[f"{title}: count off by %"] = 100 * abs(len(auto.model.centres) / domain.classes - 1)
        row[f"{title}: cost"] = domain.accuracy(given.clusters, labels < 0) - domain.accuracy(auto.clusters, labels < 0)
        if each == 3:
            # The user sorts the three largest novel clusters, and corrects them as they go.
            known, more = int(labels.max()) + 1, labels.clone()
            largest = auto.clusters.bincount()[known:].argsort(descending=True)[:3] + known
            for cluster in largest:
                name = domain.truth[auto.clusters == cluster].mode().values
                same = more[(domain.truth == name) & (more >= 0)]
                more[(auto.clusters == cluster) & (domain.truth == name)] = same[0] if len(same) else more.max() + 1
            after = sort_features(domain.averaged, more).clusters
            row["loss after sorting"] = domain.accuracy(auto.clusters, more < 0) - domain.accuracy(after, more < 0)
    return row


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    print_means([trial(domain, seed) for domain in domains() for seed in SEEDS])
