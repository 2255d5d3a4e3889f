"""The stage that LOST and TokenCut cannot avoid: 11 ViT-S blocks over 769 tokens, in float32.

Both read the keys of the twelfth block, for a VOC photo of 384 × 512 pixels in patches of 16.
Weights do not affect the time, so they are random. Needs torch.
"""

import statistics
import time

import torch
from torch import nn

BLOCKS, TOKENS, WIDTH, HEADS = 11, 769, 384, 6


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(tokens).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(*heads)
        tokens = tokens + self.project(mixed.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


@torch.inference_mode()
def seconds_per_image(repeats: int = 7) -> float:
    """Median CPU seconds on one thread, after a pass to warm up."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    blocks = nn.Sequential(*(Block() for _ in range(BLOCKS))).eval()
    tokens = torch.randn(1, TOKENS, WIDTH)
    blocks(tokens)
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        blocks(tokens)
        seconds.append(time.process_time() - start)
    return statistics.median(seconds)


if __name__ == "__main__":
    print(f"{BLOCKS} ViT-S blocks over {TOKENS} tokens: {seconds_per_image():.3f} core-seconds")
