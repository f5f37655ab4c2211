"""Tensors go in as they are. Each test runs on a stand-in, and on PyTorch if that is installed."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import offby
from tests import oracle


class StandIn:
    """The part of `torch.Tensor` that offby calls, with the refusals that it must get around."""

    __torch_function__ = None

    def __init__(self, values, dtype="float32", requires_grad=False):
        self.values = np.array(values, dtype.replace("bfloat16", "float16"))
        self.dtype, self.requires_grad, self.shape = dtype, requires_grad, self.values.shape

    def __len__(self):
        return len(self.values)

    def __array__(self, *_, **__):
        return self.numpy()

    def numpy(self, force=False):
        if self.dtype == "bfloat16":
            raise TypeError("NumPy has no such type")
        if self.requires_grad and not force:
            raise RuntimeError("it has a gradient")
        return self.values

    def detach(self):
        return StandIn(self.values, self.dtype)

    def float(self):
        return StandIn(self.values, "float32", self.requires_grad)

    def is_floating_point(self):
        return "float" in self.dtype

    def element_size(self):
        return self.values.itemsize

    def numel(self):
        return self.values.size

    def item(self):
        return self.values.item()


def real(values, dtype="float32", requires_grad=False):
    import torch

    return torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=requires_grad)


@pytest.fixture(params=[StandIn, real] if importlib.util.find_spec("torch") else [StandIn])
def tensor(request):
    return request.param


def eighths(shape):
    """Values that every float type holds exactly."""
    return np.random.default_rng(0).integers(1, 100, (3, *shape)) / 8


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(), (7,), (7, 1), (1, 7), (4, 3), (2, 3, 4)])
def test_every_element_is_a_sample(tensor, dtype, shape):
    y, p, w = eighths(shape)
    given = tensor(y, dtype), tensor(p, dtype, True), tensor(w, dtype)
    batch, single, mixed = offby.Errors(), offby.Errors(), offby.Errors()
    batch.update_many(*given)
    single.update(*given)
    mixed.update_many(y.tolist(), given[1], w)
    for errors in (batch, single, mixed):
        oracle.assert_exact(errors, y.ravel(), p.ravel(), w.ravel())
    assert offby.rmse(*given) == batch.rmse
    assert given[1].requires_grad


def test_one_weight_serves_a_whole_tensor_in_update(tensor):
    errors = offby.Errors()
    errors.update(tensor([[1, 2]]), tensor([[2, 5]]), 3)
    errors.update(tensor([[1, 2]]), tensor([[1, 2]]), tensor(1))
    errors.update(0.0, tensor([0]))
    assert (errors.count, errors.weight, errors.mae) == (5, 9, 12 / 9)


@pytest.mark.parametrize("shapes", [((2, 3), (3, 2)), ((2, 3), (6,)), ((), (3,)), ((3,), (3, 3))])
def test_other_shapes_are_never_broadcast(tensor, shapes):
    with pytest.raises(ValueError, match="shapes must be equal"):
        offby.mae(*(tensor(np.ones(shape)) for shape in shapes))


def test_a_column_pairs_with_a_flat_tensor(tensor):
    assert offby.mae(tensor([1, 2], "int64"), tensor([[2], [5]], "float32", True)) == 2


def test_windows_groups_and_outputs_take_them(tensor):
    y, p = tensor([1, 2, 3], "bfloat16"), tensor([2, 4, 6], "bfloat16", True)
    window, groups = offby.Rolling(3), offby.Grouped(offby.Errors())
    window.update_many(y, p)
    window.update(tensor(0), tensor(4, "bfloat16", True))
    groups.update_many(y, p, key=tensor([7, 7, 8], "int64"))
    outputs = offby.MultiOutput()
    outputs.update(y, p)
    outputs.update_many(tensor([[0, 0, 0]]), tensor([[3, 2, 1]], "bfloat16", True))
    assert (window.mae, groups[7].mae, outputs.per_output("mae").tolist()) == (3, 1.5, [2, 2, 2])


def test_torch_is_never_imported():
    code = "import sys, offby; offby.mae([1], [2]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
