import pytest
import torch

from ncdbench.clustering import neighbours


@pytest.fixture(autouse=True)
def always_indexed(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_EXACT", 0)


@pytest.mark.parametrize("apart", [False, True])
def test_the_index_finds_nearly_every_neighbour_and_gives_true_cosines_best_first(blobs, apart):
    points = blobs([50] * 60)[0]
    queries, points = (points[:500], points[500:]) if apart else (points, points)
    cosines, indices = neighbours.quick_neighbours(queries, points, 10)
    products = queries @ points.T
    assert (indices[:, :, None] == products.topk(10).indices[:, None]).any(2).float().mean() > 0.98
    torch.testing.assert_close(cosines, products.gather(1, indices))
    assert (cosines.diff() <= 0).all() and (indices.sort().values.diff() > 0).all()


@pytest.mark.parametrize(("rows", "copies", "count"), [(1, 1, 3), (3, 1, 3), (200, 1, 150), (2, 100, 5)])
def test_few_points_small_cells_and_copies_still_give_each_query_its_count(blobs, rows, copies, count):
    points = blobs([rows])[0].repeat(copies, 1)
    cosines, _ = neighbours.quick_neighbours(points, points, count)
    torch.testing.assert_close(cosines, (points @ points.T).topk(min(count, len(points))).values)
