"""The class-count estimator of Vaze et al. 2022, which the AKT paper uses."""

from scipy.optimize import minimize_scalar
from sklearn.cluster import KMeans

from ncdbench.clustering.estimation import Estimate, Problem
from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.console import progress

USUAL_STEPS = 16


def brent(problem: Problem) -> Estimate:
    """The count at which plain k-means on all images clusters the labelled ones best. The optimum is local."""
    features, labels = problem.features.numpy(), problem.labels.numpy()
    curve: dict[int, float] = {}
    with progress("Brent's search", USUAL_STEPS) as advance:

        def loss(count: float) -> float:
            if (k := int(count)) not in curve:
                if k not in problem.scores:
                    clusters = KMeans(k, n_init=1, random_state=problem.seed).fit_predict(features)
                    problem.scores[k] = cluster_accuracy(labels[labels >= 0], clusters[labels >= 0])
                curve[k] = problem.scores[k]
                advance(1)
            return -curve[k]

        # Counts are truncated, so the upper bound lies just short of the next whole number.
        bounds = problem.min_k, problem.max_k + 0.999
        best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1})
    return Estimate(int(best.x), curve, "accuracy on the labelled images")
