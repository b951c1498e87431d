"""What each step costs a face, with the paper's network at its full size. Run it with `make costs`.

The stages are called directly, on one core, on synthetic heads.
"""

import tempfile
import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from poseface.data.selection import Selection
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.methods.model import Trunk
from poseface.models.casia import casia_net
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from support.stages import PEOPLE, cache, embed, tiny

FULL_SIZE = {"width": 1, "image_size": 100, "batch_size": 128, "precision": "auto"}
FRONTAL, TURNED = 16, 48
FACES = len(PEOPLE) * (FRONTAL + TURNED)


def rate(title, count, work):
    start = time.process_time()
    work()
    print(f"{title}: {count / (time.process_time() - start):,.0f} a second of one core")


def main(folder):
    torch.set_num_threads(1)
    heads, trunk, features = folder / "heads", folder / "trunk", folder / "features"
    views = RenderSettings(people=len(PEOPLE), frontal_views=FRONTAL, turned_views=TURNED)
    write_table(render_faces(views), heads)
    with FlopCounterMode(display=False) as counter:
        casia_net(1)(torch.zeros(1, 3, 100, 100)).sum().backward()
    print(f"Training on a face: {counter.get_total_flops() / 1e9:.1f} GFLOP")

    rate("Faces decoded", FACES, lambda: Selection([heads]).pixels((100, 100)))
    embed(trunk, heads, epochs=1, **FULL_SIZE)
    part = Trunk(*tiny(**FULL_SIZE), trunk)
    rate("Faces cached, with mirrors", FACES, lambda: cache(features, heads, part))
    for stored in (heads, features):
        print(f"Stored {stored.name}: {sum(stored.sizes().values()) / FACES / 1e3:.1f} kB a face")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Location.of(scratch))
