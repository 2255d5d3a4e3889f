"""SAM 2.1 tiny (Ravi et al., 2024): pixels and boxes in, mask logits out.

The layers are transformers'. They are called from here, since its own forward pass takes only
1,024 × 1,024 pixels, and its encoder is half as slow again on a CPU.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.pretrained.hub import Checkpoint, has_bfloat16

if TYPE_CHECKING:
    from torch import Tensor

SIDE = 448  # of the input: sharper masks against time; a multiple of 224 fills whole windows
MEAN, DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)


class Network:
    def __init__(self, model: Any) -> None:
        import torch

        self.model, self.device = model, model.device
        self.dtype = torch.bfloat16 if has_bfloat16(self.device.type) else torch.float32
        centres = (torch.arange(SIDE // 16, device=self.device) + 0.5) / (SIDE // 16)
        grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
        self.token_positions = model.shared_image_embedding(grid).permute(2, 0, 1)[None]
        self.token_positions = self.token_positions.to(self.dtype)
        self.trunk = model.vision_encoder.backbone
        self.patch_positions = self.trunk._get_pos_embed((SIDE // 4, SIDE // 4)).to(self.dtype)
        # The prompt encoder stays in float32: 16 bits would move a corner by pixels.
        model.vision_encoder.to(self.dtype)
        model.mask_decoder.to(self.dtype)

    def __call__(self, pixels: NDArray, boxes: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """For each box, three masks' logits `(3, SIDE / 4, SIDE / 4)` and their predicted IoUs.

        `pixels` is `(SIDE, SIDE, 3)` uint8 RGB, and the boxes are in fractions of it. They go
        through one at a time: in a batch, a mask's last bits would depend on the other boxes.
        """
        import torch

        image = torch.from_numpy((pixels - MEAN) / DEVIATION).to(self.device, self.dtype)
        *details, tokens = self._encode(image[None].permute(0, 3, 1, 2))
        prompts = self.model.prompt_encoder
        for box in torch.tensor(boxes * prompts.input_image_size, device=self.device).float():
            corners, no_mask = prompts(None, None, box.view(1, 1, 4), None)
            logits, quality, *_ = self.model.mask_decoder(
                image_embeddings=tokens,
                image_positional_embeddings=self.token_positions,
                sparse_prompt_embeddings=corners,
                dense_prompt_embeddings=no_mask[..., :1, :1].to(self.dtype),
                multimask_output=True,
                high_resolution_features=details,
            )
            yield logits[0, 0].float().cpu().numpy(), quality[0, 0].float().cpu().numpy()

    def _encode(self, image: "Tensor") -> list["Tensor"]:
        """The feature pyramid, at strides 4, 8 and 16."""
        tokens, stages = self.trunk.patch_embed(image) + self.patch_positions, []
        for index, block in enumerate(self.trunk.blocks):
            tokens = _hiera_block(block, tokens)
            if index in self.trunk.stage_ends:
                stages.append(tokens.permute(0, 3, 1, 2))
        laterals = zip(self.model.vision_encoder.neck.convs, stages[::-1], strict=True)
        by_32, by_16, by_8, by_4 = (conv(stage) for conv, stage in laterals)
        by_16 += by_32.repeat_interleave(2, dim=2).repeat_interleave(2, dim=3)
        by_16 += self.model.no_memory_embedding.view(1, -1, 1, 1)
        return [self.model.mask_decoder.conv_s0(by_4), self.model.mask_decoder.conv_s1(by_8), by_16]


SAM = Checkpoint(
    model="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    files={
        "config.json": "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
        "model.safetensors": "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    },
    architecture="Sam2Model",
    needed_by="--masks",
    folder_option="--mask-weights",
    adapter=Network,
)


def _hiera_block(block: Any, tokens: "Tensor") -> "Tensor":
    """`(1, side, side, channels)`. A stage's first block halves the side."""
    normed, side = block.layer_norm1(tokens), tokens.shape[1]
    window = block.window_size or side
    count, attention = side // window, block.attn
    windows = normed.view(count, window, count, window, -1).transpose(1, 2).flatten(0, 1)
    query, key, value = attention.qkv(windows).chunk(3, dim=-1)
    if block.query_stride:
        tokens, query = _max_pool(block.proj(normed)), _max_pool(query)
    q, k, v = (
        it.flatten(1, 2).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for it in (query, key, value)
    )
    mixed = ((q * attention.scale) @ k.mT).softmax(-1) @ v
    mixed = mixed.transpose(1, 2).reshape(count, count, *query.shape[1:]).transpose(1, 2)
    tokens = tokens + attention.proj(mixed.reshape(tokens.shape))
    return tokens + block.mlp(block.layer_norm2(tokens))


def _max_pool(tokens: "Tensor") -> "Tensor":
    rows = tokens[:, ::2].maximum(tokens[:, 1::2])
    return rows[:, :, ::2].maximum(rows[:, :, 1::2])
