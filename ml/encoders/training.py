"""The training loop of both encoders."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jarua.config.settings import TrainingSettings
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.encoders.base import Component, EmbeddingLookup, Encoder
from jarua.ml.encoders.losses import SAMPLED_PAIR_COUNT, compute_batch_loss
from jarua.ml.encoders.replica import Replica
from jarua.progress import ProgressReporter

CHECKPOINT_INTERVAL_SECONDS = 30.0
CHECKPOINT_REFERENCE_PARAMETER_COUNT = 30_000_000
"""Above this parameter count, saving takes longer, so the checkpoint interval grows proportionally."""
MAX_VALIDATION_PAIRS = 2000
MAX_VALIDATION_TARGETS = 20_000
NO_VALIDATION_EPOCH_DIVISOR = 4

Checkpoint = dict[str, Any]


def get_max_epochs(settings: TrainingSettings, held_out: Pairs) -> int:
    """Return `settings.max_epochs`, or a quarter of it (the JARUA authors' minimum) if `held_out` is empty."""
    return settings.max_epochs if held_out.size else -(-settings.max_epochs // NO_VALIDATION_EPOCH_DIVISOR)


def compute_held_out_mrr(
    lookup: EmbeddingLookup,
    held_out: Pairs,
    users: IndexRanges,
    device: torch.device,
    components: Sequence[Component] = Encoder.components,
) -> float:
    """Return the mean reciprocal rank of `held_out` by cosine, averaged over `components`. Ties are ranked last."""
    if not held_out.size:
        return 0.0
    sampled_targets = np.arange(users.target.start, users.target.stop, -(-len(users.target) // MAX_VALIDATION_TARGETS))
    groups = [*held_out.take(slice(MAX_VALIDATION_PAIRS)), sampled_targets]
    # Embed each user once, or a true target would compete with a differently sampled embedding of itself.
    distinct_users, rows = torch.tensor(np.concatenate(groups), device=device).unique(return_inverse=True)
    embedded, scores = lookup(distinct_users), []
    for component in components:
        queries, true_targets, candidates = F.normalize(embedded[:, component.columns])[rows].split(
            list(map(len, groups))
        )
        is_as_similar = queries @ candidates.T >= (queries * true_targets).sum(1, keepdim=True) - 1e-6
        scores.append(float((1 / is_as_similar.sum(1).clamp(min=1)).mean()))
    return float(np.mean(scores))


class Objective(nn.Module):
    """One step's loss as a module, for `DistributedDataParallel` to wrap."""

    def __init__(self, encoder: Encoder, pairs: Pairs, users: IndexRanges, settings: TrainingSettings) -> None:
        super().__init__()
        self.encoder, self.users, self.settings = encoder, users, settings
        self.source, self.target = (torch.tensor(indices, device=encoder.device) for indices in pairs)

    def forward(self, seed: int) -> Tensor:
        """Return the loss of the batch that `seed` samples."""
        torch.manual_seed(seed)
        self.encoder.train()
        return compute_batch_loss(self.encoder, self.source, self.target, self.users, self.settings)


@dataclass
class Trainer:
    """Trains one encoder on one set of pairs."""

    encoder: Encoder
    users: IndexRanges
    pairs: Pairs
    settings: TrainingSettings
    seed: int
    progress: ProgressReporter = field(default_factory=ProgressReporter)
    save_checkpoint: Callable[[Checkpoint], None] = lambda _: None
    """Called periodically with a checkpoint, from which `fit` can resume."""
    replica: Replica = field(default_factory=Replica)

    def fit(self, epochs: int, held_out: Pairs | None = None, resume: Checkpoint | None = None) -> int:
        """Train for `epochs`, with early stopping on `held_out`. Return the epoch count of the retained weights.

        The tensors of the checkpoint `resume` are removed from it, so that they are not in memory twice.
        """
        optimizer = torch.optim.Adam(self.encoder.parameters(), self.settings.learning_rate, fused=True)
        interval = CHECKPOINT_INTERVAL_SECONDS * max(
            1, sum(map(torch.numel, self.encoder.parameters())) / CHECKPOINT_REFERENCE_PARAMETER_COUNT
        )
        completed_epochs, best, last_save_time = 0, Checkpoint(epoch=0, score=-1.0), time.monotonic()
        if resume:
            self.encoder.load_state_dict(resume.pop("weights"))
            optimizer.load_state_dict(resume.pop("optimizer"))
            completed_epochs, best = resume["epoch"], resume.pop("best")
        objective = self.replica.wrap_module(Objective(self.encoder, self.pairs, self.users, self.settings))
        for epoch in range(completed_epochs + 1, epochs + 1 if self.pairs.size else 0):
            self.train_step(objective, optimizer, epoch)
            self.progress(epoch / epochs, f"epoch {epoch}")
            if held_out and held_out.size and (epoch % self.settings.check_every == 0 or epoch == epochs):
                score = self.replica.broadcast_value(
                    self.evaluate_held_out(held_out) if self.replica.is_main_process else 0.0
                )
                if score > best["score"]:
                    best = Checkpoint(epoch=epoch, score=score, weights=copy.deepcopy(self.encoder.state_dict()))
                elif epoch - best["epoch"] >= self.settings.patience * self.settings.check_every:
                    break
            if self.replica.is_main_process and time.monotonic() - last_save_time >= interval:
                self.save_checkpoint(
                    Checkpoint(
                        epoch=epoch, best=best, weights=self.encoder.state_dict(), optimizer=optimizer.state_dict()
                    )
                )
                last_save_time = time.monotonic()
        if not best["epoch"]:
            return epochs
        self.encoder.load_state_dict(best["weights"])
        return int(best["epoch"])

    def train_step(self, objective: nn.Module, optimizer: torch.optim.Optimizer, epoch: int) -> None:
        """Run one forward pass, backward pass and optimizer step."""
        # The seed depends on the epoch and rank, so a resumed training reproduces an uninterrupted one.
        objective(int(np.random.SeedSequence([self.seed, epoch, self.replica.rank]).generate_state(1)[0])).backward()
        optimizer.step()
        optimizer.zero_grad()

    @torch.no_grad()
    def evaluate_held_out(self, held_out: Pairs) -> float:
        """Return the MRR of `held_out`. With `fan_out` set, each call samples the same subgraph of the scored users."""
        encoder = self.encoder.eval()

        def embed_sampled(users: Tensor) -> Tensor:
            torch.manual_seed(self.seed)
            return torch.cat([torch.cat(encoder(batch), dim=1) for batch in users.split(4 * SAMPLED_PAIR_COUNT)])

        lookup = embed_sampled if encoder.fan_out else encoder.build_lookup()
        return compute_held_out_mrr(lookup, held_out, self.users, encoder.device, encoder.components)
