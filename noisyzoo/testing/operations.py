"""Watching the tensor operations of a step, so that what a GPU needs of it can be checked on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

HOST_READS = {
    "_local_scalar_dense": "a tensor read as a Python number or condition",
    "lift_fresh": "a tensor made from Python data",
    **{name: name for name in ("nonzero", "masked_select", "bincount", "equal")},
    **dict.fromkeys(("_unique2", "unique_dim", "unique_consecutive"), "unique"),
}


class Recording(TorchDispatchMode):
    """Like a CUDA graph, it keeps operations and their tensors, and nothing of the Python around them."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, Any, Any]] = []
        self.host_reads: set[str] = set()

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = function.__name__.partition(".")[0]
        if name in HOST_READS:
            self.host_reads.add(HOST_READS[name])
        if name in ("index", "index_put", "index_put_") and any(
            index is not None and index.dtype == torch.bool for index in arguments[1]
        ):
            self.host_reads.add("indexing with a boolean mask")
        result = function(*arguments, **(keywords or {}))
        if function.namespace == "aten":
            self.calls.append((function, arguments, keywords or {}, result))
        return result

    @torch.no_grad()
    def replay(self) -> None:
        fresh: dict[int, Tensor] = {}
        for function, arguments, keywords, recorded in self.calls:
            arguments, keywords = tree_map_only(Tensor, lambda t: fresh.get(id(t), t), (arguments, keywords))
            result = function(*arguments, **keywords)
            fresh.update(zip(map(id, tree_leaves(recorded)), tree_leaves(result), strict=True))


class WorkCounter(TorchDispatchMode):
    """Counts the elements that operations read or make, leaving out tables that are only indexed."""

    elements = 0

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = function(*arguments, **(keywords or {}))
        indexing = function.__name__.startswith(("index.", "index_put_."))
        touched = arguments[1:] if indexing else (*arguments, result)
        if not function.is_view:
            self.elements += sum(each.numel() for each in touched if isinstance(each, Tensor))
        return result
