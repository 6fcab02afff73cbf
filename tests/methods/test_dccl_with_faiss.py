import subprocess
import sys

SCRIPT = """
import torch
from ncdbench.clustering import neighbours
from ncdbench.methods.dccl import find_concepts

neighbours.MOST_EXACT = 0
points = torch.nn.functional.normalize(torch.eye(8)[torch.arange(60) % 3] + 0.01 * torch.randn(60, 8))
for _ in range(2):
    concepts = find_concepts(points, torch.full((60,), -1), neighbours=19, least_cosine=0.6, smallest=5, seed=0)
    assert concepts.bincount().tolist() == [20, 20, 20]
    neighbours.quick_neighbours(points, points, 3)
"""


def test_infomap_and_faiss_take_turns_in_one_process():
    assert subprocess.run([sys.executable, "-c", SCRIPT]).returncode == 0
