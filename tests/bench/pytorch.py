"""The program that needs PyTorch and Pillow, which the rest of the benchmark can do without.

`write` makes a JPEG at each path on standard input. `train` runs an epoch on each folder that it is
sent, and answers with the number of images and the seconds. Paths end with a NUL and a newline
respectively.
"""

import os
import sys
import time
from importlib import import_module
from pathlib import Path

# ImageNet's usual shape. At this quality, noise comes to its mean size of about 110 KB.
SHAPE = (500, 375)
QUALITY = 72


def write() -> None:
    pillow = import_module("PIL.Image")
    for name in sys.stdin.read().split("\0")[:-1]:
        Path(name).parent.mkdir(exist_ok=True)
        noise = os.urandom(3 * SHAPE[0] * SHAPE[1])
        pillow.frombytes("RGB", SHAPE, noise).save(name, quality=QUALITY)


def train() -> None:
    """Decodes and crops, but neither resizes nor trains, which would hide the reading further."""
    torch, vision = import_module("torch"), import_module("torchvision")
    steps = [vision.transforms.RandomCrop(224), vision.transforms.PILToTensor()]
    for line in sys.stdin:
        start = time.perf_counter()
        images = vision.datasets.ImageFolder(line[:-1], vision.transforms.Compose(steps))
        order = torch.Generator().manual_seed(1)
        loader = torch.utils.data.DataLoader(
            images, batch_size=32, shuffle=True, num_workers=4, generator=order
        )
        count = sum(len(labels) for _, labels in loader)
        print(count, time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    {"write": write, "train": train}[sys.argv[1]]()
