import pytest
import torch


@pytest.fixture
def cosines():
    """Seeded values from -0.6 to 0.6 that take gradients."""
    generator = torch.Generator().manual_seed(0)
    torch.manual_seed(0)
    return lambda *shape: (1.2 * torch.rand(shape, generator=generator).double() - 0.6).requires_grad_()


@pytest.fixture
def agree():
    """Asserts that two losses have the same value, and the same gradient in each of the inputs."""

    def check(fast, slow, *inputs):
        torch.testing.assert_close(fast, slow, rtol=1e-6, atol=1e-8)
        gradients = (
            torch.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True) for loss in (fast, slow)
        )
        torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-7)

    return check
