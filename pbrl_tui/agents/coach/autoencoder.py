"""Training the convolutional autoencoder of Arumugam et al. (2019), section 3.4."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from pbrl_tui.agents.coach.encoder import CODE

BATCH, LEARNING_RATE = 32, 1e-3


def networks(channels: int) -> tuple[nn.Sequential, nn.Sequential]:
    """The encoder (DQN's convolutions, then 256 and 100 units) and its mirror image, for 84x84 pictures."""
    encoder = nn.Sequential(
        *(nn.Conv2d(channels, 32, 8, 4), nn.ReLU()),
        *(nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 3, 1), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(64 * 7 * 7, 256), nn.ReLU()),
        nn.Linear(256, CODE),
    )
    decoder = nn.Sequential(
        *(nn.Linear(CODE, 256), nn.ReLU()),
        *(nn.Linear(256, 64 * 7 * 7), nn.ReLU(), nn.Unflatten(1, (64, 7, 7))),
        *(nn.ConvTranspose2d(64, 64, 3, 1), nn.ReLU()),
        *(nn.ConvTranspose2d(64, 32, 4, 2), nn.ReLU()),
        nn.ConvTranspose2d(32, channels, 8, 4),
    )
    return encoder, decoder


def train(
    pictures: NDArray[np.uint8], batches: int, rng: np.random.Generator, progress: Callable[[str], None]
) -> dict[str, NDArray[np.float32]]:
    """Minimise equation 7 on `pictures` (n, 84, 84, channels), and return the encoder's weights."""
    torch.set_num_threads(min(max(torch.get_num_threads() // 2, 1), 8))  # hyperthreads would only contend
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        encoder, decoder = networks(pictures.shape[-1])
    model = nn.Sequential(encoder, decoder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    for done in range(1, batches + 1):
        batch = torch.from_numpy(pictures[rng.integers(len(pictures), size=BATCH)])
        pixels = batch.to(device).permute(0, 3, 1, 2) / 255 - 0.5
        loss = nn.functional.mse_loss(model(pixels), pixels)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        progress(f"Training the encoder, once for this environment: {done / batches:.0%}")
    return {name: value.cpu().contiguous().numpy() for name, value in encoder.state_dict().items()}
