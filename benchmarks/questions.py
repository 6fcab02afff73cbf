"""Accuracy by name after 1, 2 and 4 answers a class, for several ways of asking. Answers are the true labels.

python -m benchmarks.questions [DATA...]
"""

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from benchmarks.domains import Domain, domains, print_means
from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.questions import questions
from ncdbench.clustering.refine import refine
from ncdbench.clustering.ward import ward
from ncdbench.losses.basics import unit

ANSWERS = (1, 2, 4)


def answered(domain: Domain, asked: Tensor) -> tuple[Tensor, Tensor]:
    """The labels, and the true class of each."""
    names, codes = domain.truth[asked].unique(return_inverse=True)
    return torch.full_like(domain.truth, -1).index_put((asked,), codes), names


def by_name(domain: Domain, asked: Tensor) -> float:
    """After sorting with these answers and an estimated count. A cluster without a name is wrong."""
    labels, names = answered(domain, asked)
    clusters = sort_features(domain.averaged, labels).clusters
    return share_right(domain, names[clusters.clamp(max=len(names) - 1)].where(clusters < len(names), -1))


def share_right(domain: Domain, names: Tensor) -> float:
    return 100 * float((names == domain.truth).float().mean())


def at_random(domain: Domain, count: int) -> float:
    asked = torch.randperm(len(domain.truth), generator=torch.Generator().manual_seed(0))[:count]
    classifier = LogisticRegression(C=100, max_iter=300).fit(domain.averaged[asked], domain.truth[asked])
    return share_right(domain, torch.from_numpy(classifier.predict(domain.averaged)))


def ward_medoids(domain: Domain, branches: Tensor) -> float:
    features = domain.averaged
    distances = (features - cluster_means(features, branches, int(branches.max()) + 1)[branches]).norm(dim=1)
    medoids = torch.stack([distances.where(branches == each, torch.inf).argmin() for each in branches.unique()])
    return share_right(domain, domain.truth[medoids][branches])


def active_gcd(domain: Domain, asked: Tensor, count: int) -> Tensor:
    """One more round of Active GCD's adaptive-novel rule, on refine's clusters, given the true class count.

    The clusters without a name give their quota first: the clearest images in the first round, later the least clear.
    """
    labels, names = answered(domain, asked)
    found = refine(domain.averaged, labels, domain.classes)
    top = (found.model.whitened(domain.averaged) @ unit(found.model.centres).T / 0.1).softmax(1).topk(2).values
    order = (top[:, 0] - top[:, 1]).argsort(descending=not len(asked))
    order = order[labels[order] < 0]
    clusters = found.clusters[order]
    places = torch.tensor([int((clusters[:place] == cluster).sum()) for place, cluster in enumerate(clusters)])
    is_novel = clusters >= len(names)
    in_quota = is_novel & (places < count // max(1, domain.classes - len(names)))
    return torch.cat([asked, order[(in_quota.int() + is_novel.int()).argsort(descending=True, stable=True)[:count]]])


def trial(domain: Domain) -> dict:
    row: dict = {"data": domain.name}
    tree, active = ward(domain.averaged), torch.zeros(0, dtype=torch.long)
    for each in ANSWERS:
        count = each * domain.classes
        active = active_gcd(domain, active, count - len(active))
        ours = torch.from_numpy(questions(domain.averaged, torch.zeros(len(domain.truth), dtype=torch.bool), count))
        row |= {
            f"random {each}": at_random(domain, count),
            f"medoids {each}": ward_medoids(domain, tree.cut(count)),
            f"active {each}": by_name(domain, active),
            f"suggest {each}": by_name(domain, ours),
        }
    return row | {"random 5": at_random(domain, 5 * domain.classes)}


if __name__ == "__main__":
    print_means([trial(domain) for domain in domains()])
