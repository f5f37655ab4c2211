"""PyTorch tensors, known by their methods so that torch is never imported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "__torch_function__")


def to_array(tensor: Any) -> NDArray[Any]:
    """Its values on the CPU, without its gradient. They are copied only if they must be."""
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.detach().float()
    array: NDArray[Any] = tensor.numpy(force=True)
    return array


def pooled(y_true: Any, y_pred: Any, w: Any) -> list[Any]:
    """Every element as a sample of its own, where the target or the prediction is a tensor."""
    given = {"y_true": y_true, "y_pred": y_pred, "w": w}
    given = {name: to_array(v) if is_tensor(v) else v for name, v in given.items()}
    shapes = {name: np.shape(v) for name, v in given.items() if v is not None}
    if all(len(shape) == 1 or shape[1:] == (1,) for shape in shapes.values()):
        return list(given.values())
    if len(set(shapes.values())) > 1 and max(map(np.prod, shapes.values())) != 1:
        found = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise ValueError(f"{found}; elements pair by position, so the shapes must be equal")
    return [None if v is None else np.asanyarray(v).reshape(-1) for v in given.values()]


def weights_for(y_true: Any, w: Any) -> Any:
    """The `w` of `update`, which may be one number for all the elements."""
    w = to_array(w) if is_tensor(w) else w
    if np.ndim(w):
        return w
    return None if type(w) is float and w == 1.0 else np.full(np.shape(y_true), w)
