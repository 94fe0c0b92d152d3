"""One process of a DistributedDataParallel run."""

import tensor_dialect as td
import torch
import torch.distributed as distributed
from tensor_dialect.torch._launch.call import FUNCTIONS
from torch.nn.parallel import DistributedDataParallel


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(6, 512), torch.nn.Linear(1024, 512)
        self.third = torch.nn.Linear(512, 3)

    def forward(self, x):
        y = self.first(x)
        return self.third(self.second(torch.cat([y, y.flip(1)], 1)).roll(1, 0).relu())


def train(model, run):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    torch.manual_seed(1 + distributed.get_rank())
    for _ in range(3):
        optimizer.zero_grad()
        run(torch.randn(4, 6)).square().mean().backward()
        optimizer.step()
    return list(model.parameters())


def build():
    torch.manual_seed(0)
    # Small buckets make Dynamo split the graph between them.
    return DistributedDataParallel(Model(), bucket_cap_mb=1)


distributed.init_process_group("gloo")
eager, model = build(), build()
trained = train(model, torch.compile(model, backend="tensor_dialect"))
torch.testing.assert_close(trained, train(eager, eager))

assert FUNCTIONS
distributed.barrier()
for text, target, options in list(FUNCTIONS):
    assert td.compile(text, target, cache=options.cache).statistics.cache_hits == 1
print("equal to eager", flush=True)
distributed.destroy_process_group()
