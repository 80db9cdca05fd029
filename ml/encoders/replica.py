"""Data-parallel replicas: processes on one machine that train one encoder, with one device each."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

COLLECTIVE_TIMEOUT = timedelta(days=1)
"""How long workers wait while rank 0 evaluates, searches or writes. Gloo detects a terminated process immediately."""


@dataclass(frozen=True)
class Replica:
    """One training process. `group` is None in single-process training."""

    rank: int = 0
    group: dist.ProcessGroup | None = None

    @property
    def is_main_process(self) -> bool:
        return not self.rank

    def wrap_module(self, module: nn.Module) -> nn.Module:
        """Return `module` with rank 0's weights, and with gradients averaged over all replicas."""
        if self.group is None:
            return module
        self.wait_at_barrier()
        return DistributedDataParallel(module, gradient_as_bucket_view=True)

    def broadcast_value(self, value: float) -> float:
        """Return rank 0's `value` on every replica."""
        message = torch.tensor(value, dtype=torch.float64)
        if self.group is not None:
            dist.broadcast(message, 0, self.group)
        return float(message)

    def wait_at_barrier(self) -> None:
        """Block until every replica has called this method."""
        if self.group is not None:
            dist.all_reduce(torch.zeros(1), group=self.group)


@contextmanager
def join_process_group(store: dist.Store, rank: int, devices: list[torch.device]) -> Iterator[Replica]:
    """Rendezvous through `store`, and yield the replica of `rank`. All traffic uses the loopback interface."""
    on_cuda, original_hook = devices[rank].type == "cuda", sys.excepthook
    with _use_loopback_interface(), torch.cuda.device(devices[rank]) if on_cuda else nullcontext():
        dist.init_process_group("nccl" if on_cuda else "gloo", store=store, rank=rank, world_size=len(devices))
        sys.excepthook = original_hook  # torch's hook would prefix the caller's later tracebacks with the rank
        try:
            group = dist.new_group(backend="gloo", timeout=COLLECTIVE_TIMEOUT)
            assert isinstance(group, dist.ProcessGroup)
            replica = Replica(rank, group)
            yield replica
            replica.wait_at_barrier()
        finally:
            dist.destroy_process_group()


@contextmanager
def _use_loopback_interface() -> Iterator[None]:
    """Set the Gloo and NCCL interface variables to the loopback interface within the context."""
    names = "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"
    previous_values = {name: os.environ[name] for name in names if name in os.environ}
    os.environ.update(dict.fromkeys(names, "lo0" if sys.platform == "darwin" else "lo"))
    try:
        yield
    finally:
        for name in names:
            del os.environ[name]
        os.environ.update(previous_values)
