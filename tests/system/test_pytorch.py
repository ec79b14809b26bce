"""A real DataLoader over Fashion-MNIST as image files."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
IMAGE_COUNT = 2000
SIDE = 28

# One process serves all epochs, since importing torch costs more than they do.
TRAINER = """
import hashlib, sys, torch, torchvision
for line in sys.stdin:
    images = torchvision.datasets.ImageFolder(line.strip(), torchvision.transforms.PILToTensor())
    order = torch.Generator().manual_seed(1)
    digest, count = hashlib.sha256(), 0
    for pixels, labels in torch.utils.data.DataLoader(
        images, batch_size=100, shuffle=True, num_workers=3, generator=order
    ):
        digest.update(pixels.numpy().tobytes() + labels.numpy().tobytes())
        count += len(labels)
    print(count, digest.hexdigest(), flush=True)
"""


def write_images(folder):
    from PIL import Image

    pixels = gzip.decompress((FASHION_MNIST / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((FASHION_MNIST / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    for number, label in enumerate(labels[:IMAGE_COUNT]):
        (folder / str(label)).mkdir(exist_ok=True)
        image = Image.frombytes(
            "L", (SIDE, SIDE), pixels[number * SIDE**2 : (number + 1) * SIDE**2]
        )
        image.save(folder / str(label) / f"{number}.png")


@pytest.fixture
def epoch():
    """epoch(folder) gives the number of images and a digest of the batches."""
    command = [sys.executable, "-Wignore", "-c", TRAINER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:

        def run(folder):
            print(folder, file=job.stdin, flush=True)
            return job.stdout.readline().split()

        yield run
        job.kill()


@pytest.mark.heavy
def test_a_dataloader_gets_the_same_batches_cold_and_warm(source, mount, passthrough, epoch):
    write_images(source.backing)
    expected = epoch(source.backing)
    assert expected[0] == str(IMAGE_COUNT)

    mounted = mount(source)
    assert epoch(mounted.path) == expected
    mounted.wait_for_stats(cached_files=IMAGE_COUNT)
    source.control.reset_counts()
    assert epoch(mounted.path) == expected
    assert source.control.read_bytes == 0
