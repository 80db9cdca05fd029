"""The margin and contrastive losses. P pairs, B comparisons, D features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jarua.config.settings import TrainingSettings
from jarua.ml.core.pairs import IndexRanges
from jarua.ml.encoders.base import Encoder

CHUNK_SIZE = 512
"""The number of comparisons whose difference vectors fit in the CPU cache."""
NEGATIVE_COUNT = 1024
SAMPLED_PAIR_COUNT, SAMPLED_NEGATIVE_COUNT = 2048, 256
"""On a sampled graph, each user in the batch enlarges the subgraph, so the negatives are mostly in-batch."""
TEMPERATURE = 0.07


def sample_dropout_mask(row_count: int, width: int, dropout: float, device: torch.device) -> Tensor:
    """Return a [row_count, width] mask with 0 at probability `dropout` and 1 elsewhere.

    Splitting random 64-bit words into bytes is several times faster than `bernoulli_`.
    """
    words = torch.empty(row_count, -(-width // 8), dtype=torch.int64, device=device).random_(-(2**63), None)
    return words.view(torch.uint8).ge_(round(256 * dropout))[:, :width]


def compute_margin_loss(encoder: Encoder, source: Tensor, target: Tensor, negatives: Tensor, margin: float) -> Tensor:
    """Return the margin loss (eq. 16), averaged over comparisons and summed over components.

    `source` and `target` are [P]. `negatives` is [2, P, repeats]: the negatives of the sources, then of the targets.
    """
    blocks, (source_rows, target_rows, negative_rows) = encoder.embed_batch(source, target, negatives)
    total = blocks[0].new_zeros(())
    for component in encoder.components:
        pair_mask = (
            slice(None) if component.has_input is None else component.has_input[source] & component.has_input[target]
        )
        total = total + _sum_hinge_losses(
            encoder,
            blocks[component.blocks],
            source_rows[pair_mask],
            target_rows[pair_mask],
            negative_rows[:, pair_mask],
            margin,
        )
    return total / negatives[0].numel()


def _sum_hinge_losses(
    encoder: Encoder, blocks: list[Tensor], source: Tensor, target: Tensor, negatives: Tensor, margin: float
) -> Tensor:
    """Return the sum of the hinge losses. `source`, `target` and `negatives` are row indices into `blocks`."""
    width, device = sum(block.shape[1] for block in blocks), source.device
    keep = sample_dropout_mask(len(blocks[0]), width, encoder.dropout, device)

    def select_with_dropout(users: Tensor) -> Tensor:
        return encoder.select_rows(blocks, users).mul_(keep.index_select(0, users))

    # Nearly all hinge losses are zero after a few epochs. Find the non-zero ones first, and differentiate only those.
    scale = 1 / (1 - encoder.dropout)
    ends, end_negatives = torch.cat([source, target]), negatives.flatten(0, 1)  # [2P], [2P, repeats]
    with torch.no_grad():
        end_embeddings = select_with_dropout(ends)
        thresholds = encoder.compute_distance(*end_embeddings.chunk(2)).repeat(2) + margin / scale
        chunk_rows = max(1, CHUNK_SIZE // end_negatives.shape[1])
        negative_distances = [
            encoder.compute_distance(
                select_with_dropout(negative_chunk.flatten()).unflatten(0, negative_chunk.shape), end_chunk[:, None]
            )
            for negative_chunk, end_chunk in zip(
                end_negatives.split(chunk_rows), end_embeddings.split(chunk_rows), strict=True
            )
        ]
        end, repeat = (torch.cat(negative_distances) < thresholds[:, None]).nonzero(as_tuple=True)
    pair = end % max(1, len(source))
    end_embeddings, positive_embeddings, negative_embeddings = select_with_dropout(
        torch.cat([ends[end], torch.where(end == pair, target[pair], source[pair]), end_negatives[end, repeat]])
    ).unflatten(0, (3, -1))
    hinges = margin + scale * (
        encoder.compute_distance(end_embeddings, positive_embeddings)
        - encoder.compute_distance(end_embeddings, negative_embeddings)
    )
    return hinges.sum()


def compute_batch_loss(
    encoder: Encoder, source: Tensor, target: Tensor, users: IndexRanges, settings: TrainingSettings
) -> Tensor:
    """Sample one step's batch from the [P] pairs, and return the loss that `settings.loss` selects."""
    if encoder.fan_out or settings.loss == "contrastive":
        batch_indices = torch.randperm(len(source), device=source.device)[
            : SAMPLED_PAIR_COUNT if encoder.fan_out else NEGATIVE_COUNT
        ]
        source, target = source[batch_indices], target[batch_indices]
    if settings.loss == "contrastive":
        return compute_contrastive_loss(encoder, source, target, users)
    # The paper's batch size is the user count, which is too large for a graph that needs sampling.
    comparison_count = min(users.stop, SAMPLED_PAIR_COUNT) if encoder.fan_out else users.stop
    negatives = sample_negatives((len(source), max(1, round(comparison_count / len(source)))), users, source.device)
    return compute_margin_loss(encoder, source, target, negatives, settings.margin)


def sample_negatives(shape: tuple[int, int], users: IndexRanges, device: torch.device) -> Tensor:
    """Return [2, *shape] uniform negatives: target users for the sources, then source users for the targets."""
    return torch.stack(
        [torch.randint(network.start, network.stop, shape, device=device) for network in reversed(users)]
    )


def compute_contrastive_loss(encoder: Encoder, source: Tensor, target: Tensor, users: IndexRanges) -> Tensor:
    """Return the cross-entropy of each true match among in-batch and random negatives, summed over both directions.

    The logits are cosines divided by `TEMPERATURE`, so the softmax emphasizes hard negatives.
    """
    negative_count = SAMPLED_NEGATIVE_COUNT if encoder.fan_out else NEGATIVE_COUNT
    candidates = [
        torch.cat([paired, torch.randint(network.start, network.stop, (negative_count,), device=source.device)])
        for paired, network in zip((source, target), users, strict=True)
    ]
    blocks, (rows,) = encoder.embed_batch(torch.cat(candidates))
    embeddings = encoder.select_rows(blocks, rows)
    keep = sample_dropout_mask(len(embeddings), embeddings.shape[1], encoder.dropout, source.device)
    left, right = F.normalize(embeddings * keep).chunk(2)
    labels = torch.arange(len(source), device=source.device)
    return sum(
        (F.cross_entropy(a[: len(source)] @ b.T / TEMPERATURE, labels) for a, b in ((left, right), (right, left))),
        start=embeddings.new_zeros(()),
    )
