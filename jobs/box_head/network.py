"""The box head: from an image's patches and a class's probes, a box and a score for each patch.

Convolutions and attention mix the patches. Each then guesses its object's four sides, and a last
attention step lets it take each side from the patches of its object that know that side best.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from coloc_dist.recipes.dino.backbone.patches import WIDTH as TOKEN
from coloc_dist.recipes.dino.extract import CELLS
from coloc_dist.recipes.dino.probes import PROBES

WIDTH, KEY, BLOCKS = 112, 32, 4
NEIGHBOURS = 25  # the 5 × 5 patches around one


class Affinity(nn.Module):
    """Logits between patches: learned, plus the backbone's similarities and links, and nearness."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(WIDTH, KEY), nn.Linear(WIDTH, KEY)
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        query = self.query(x) * KEY**-0.5
        return torch.baddbmm(prior * self.gain.to(prior.dtype), query, self.key(x).transpose(1, 2))


class Block(nn.Module):
    def __init__(self, attends: bool) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])
        self.local = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.affinity = Affinity() if attends else None
        self.gather = nn.Linear(WIDTH + 4, WIDTH) if attends else None
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, prior: Tensor, centres: Tensor, grid: torch.Size) -> Tensor:
        y = self.norms[0](x)
        x = x + _flat(self.local(y.reshape(-1, *grid, WIDTH).permute(0, 3, 1, 2)))
        if self.affinity:
            weights = self.affinity(y, prior).softmax(dim=2)
            with torch.autocast("cpu", enabled=False):
                sums = weights.float() @ F.pad(torch.cat([centres, centres**2], 1), (0, 1), value=1)
                moments = sums[..., :4] / sums[..., 4:]  # in 16 bits the weights do not sum to 1
                mean = moments[..., :2]
                spread = (moments[..., 2:] - mean**2).clamp(min=0)
                shape = torch.cat([(mean - centres) / 2, (spread + 0.1).log() / 2], 2)
            x = x + self.gather(torch.cat([weights @ y, shape.to(x.dtype)], 2))
        return x + self.mlp(self.norms[1](x))


class BoxHead(nn.Module):
    def __init__(self, origin: Tensor) -> None:
        super().__init__()
        self.register_buffer("origin", origin)
        self.semantics = nn.Linear(TOKEN, WIDTH, bias=False)
        self.geometry = nn.Linear(3 * NEIGHBOURS + 3 * CELLS**2 + 1, WIDTH)
        self.maps = nn.Conv2d(PROBES + 3, WIDTH, 3, padding=1)
        self.blocks = nn.ModuleList([Block(attends=index > 0) for index in range(BLOCKS)])
        self.norm, self.affinity, self.out = nn.LayerNorm(WIDTH), Affinity(), nn.Linear(WIDTH, 8)
        self.judge = nn.Sequential(nn.Linear(2 * WIDTH + 12, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2))
        nn.init.constant_(self.judge[2].bias, -2)

    def forward(
        self, tokens: Tensor, affinity: Tensor, attention: Tensor, colours: Tensor, maps: Tensor
    ) -> tuple[Tensor, ...]:
        """The inputs are those of `PatchFeatures`, batched; `maps` is `(batch, rows, columns, 6)`.

        Returns, for each patch: a box in patches; the logits that the box is right and that the
        patch is on the class; its first guess of the box; and the log
        weights that it gives the other patches.
        """
        grid = maps.shape[1:3]
        ys, xs = torch.meshgrid(torch.arange(grid[0]), torch.arange(grid[1]), indexing="ij")
        centres = torch.stack([xs, ys], 2).reshape(-1, 2).float() + 0.5
        tokens = tokens - self.origin
        with torch.no_grad():
            maps = _with_peaks(maps.permute(0, 3, 1, 2))
            geometry, prior = _geometry(tokens, affinity, attention, colours, maps, centres)
        if self.training:  # so that the head also works where it does not know the objects
            kept = torch.rand(len(tokens), 1, 1) > 0.35
            tokens = tokens * (kept & (torch.rand(len(tokens), 1, TOKEN) > 0.1))
        else:
            tokens = tokens * 0.9
        x = self.semantics(8 * tokens) + self.geometry(geometry) + _flat(self.maps(2 * maps))
        for block in self.blocks:
            x = block(x, prior, centres, grid)
        x = self.norm(x)
        out, together = self.out(x).float(), self.affinity(x, prior).float().log_softmax(dim=2)
        weights = together.exp()
        with torch.autocast("cpu", enabled=False):
            points, signs = centres.repeat(1, 2), torch.tensor([-1.0, -1, 1, 1])
            guess = points + signs * (2 * F.softplus(out[..., :4]) - 0.3)
            sure = (6 * torch.tanh(out[..., 4:] / 3)).exp()
            sums = weights @ torch.cat([sure, sure * guess, sure * guess**2], 2)
            boxes = sums[..., 4:8] / sums[..., :4]
            size = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0.2).repeat(1, 1, 2)
            doubt = (sums[..., 8:] / sums[..., :4] - boxes**2).clamp(min=0) / size**2
            cues = [size.log(), ((boxes - points) / size).clamp(-2, 2), (doubt + 1e-3).log() / 3]
        judged = torch.cat([x, weights.detach() @ x, torch.cat(cues, 2).detach().to(x.dtype)], 2)
        return boxes, self.judge(judged).float(), guess, together


def _flat(image: Tensor) -> Tensor:
    """From `(batch, channels, rows, columns)` to `(batch, patches, channels)`."""
    return image.flatten(2).transpose(1, 2)


def _with_peaks(maps: Tensor) -> Tensor:
    """Adds the LDA relative to its peak, that peak, and the logistic regression's."""
    maps = maps.clamp(-2, 3)
    peaks = maps[:, :2].amax(dim=(2, 3), keepdim=True)
    relative = maps[:, :1] / peaks[:, :1].clamp(min=0.3)
    return torch.cat([maps, relative, peaks.expand_as(maps[:, :2])], 1)


def _geometry(
    tokens: Tensor, links: Tensor, attention: Tensor, colours: Tensor, maps: Tensor, centres: Tensor
) -> tuple[Tensor, Tensor]:
    """Features that mean the same in any domain, and the prior logits between patches."""
    rows, columns = maps.shape[2:]
    unit = F.normalize(tokens, dim=2)
    similarity = unit @ unit.transpose(1, 2)
    links = links.to(similarity.dtype).sqrt()
    steps = torch.tensor([(x, y) for y in range(-2, 3) for x in range(-2, 3)])
    x, y = (centres.long()[:, None] + steps).unbind(2)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    around = ((y * columns + x) * inside).expand(len(tokens), -1, -1)
    near = [(3 * similarity.gather(2, around) - 2) * inside, 5 * links.gather(2, around) * inside]
    across, down = (centres[:, None] - centres).unbind(2)
    nearness = -0.7 * (1 + across**2 + down**2).log()
    prior = 3 * similarity + 5 * links + nearness.to(links.dtype)
    salience = (attention * rows * columns + 0.01).log()[..., None] / 2
    border = 1 - inside.float().expand(len(tokens), -1, -1)
    edges = _colour_edges(colours.permute(0, 3, 1, 2), maps[:, PROBES : PROBES + 1])
    return torch.cat([it.float() for it in (*near, border, edges, salience)], 2), prior


def _colour_edges(colours: Tensor, heat: Tensor) -> Tensor:
    """For each cell: the contrast across and down, and how much its colour is the object's."""
    padded = F.pad(colours, (0, 1, 0, 1), mode="replicate")
    steps = padded[..., :-1, 1:] - colours, padded[..., 1:, :-1] - colours
    cells = [(step.abs().sum(1, keepdim=True) / 4).log1p() - 1 for step in steps]
    patches, distances = F.avg_pool2d(colours, CELLS), []
    for weight in (heat.clamp(0, 1) ** 3 + 1e-3, (1 - 1.5 * heat).clamp(0, 1) ** 2 + 1e-3):
        sums = F.avg_pool2d(torch.cat([weight * patches, weight], 1), 3, 1, 1)
        mean = F.interpolate(sums[:, :3] / sums[:, 3:], scale_factor=CELLS, mode="nearest")
        distances.append((colours - mean).abs().sum(1, keepdim=True))
    cells.append(2 * (distances[1] - distances[0]) / (distances[1] + distances[0] + 6))
    return _flat(F.pixel_unshuffle(torch.cat(cells, 1), CELLS))
