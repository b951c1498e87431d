"""Textured 112 px views a second on one core with the ICT mesh, beside a NumPy z-buffer's."""

import time

import numpy as np

from poseface.synthesis.fitting import Fitter, Marks
from poseface.synthesis.framing import frame
from poseface.synthesis.model_files import load_model
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.renderer import render_view
from poseface.synthesis.settings import SynthesisSettings
from poseface.synthesis.texture import texture
from poseface.synthesis.views import RenderSettings
from support.needs import ASSETS
from support.z_buffer import plain_view

ROUNDS = 9


def measure():
    """How many times quicker the renderer is. Both draw the same pictures, which is checked."""
    model = load_model(str(ASSETS / "models/ict_facekit.npz"))
    face = next(render_faces(RenderSettings(people=1)))
    fit = Fitter(model).fit(Marks.of(face))
    head = texture(model, fit, face.image)
    poses = [
        frame(head.landmarks_cm, fit.pose, "detector", *angles, np.zeros((5, 2)))
        for angles in SynthesisSettings().angles_deg
    ]
    for pose in poses:
        assert (
            np.mean(np.abs(render_view(head, pose) - plain_view(head, pose).astype(int)) > 1) < 1e-3
        )

    def seconds(draw):
        started = time.process_time()
        for pose in poses:
            draw(head, pose)
        return (time.process_time() - started) / len(poses)

    quick, plain = np.median(
        [(seconds(render_view), seconds(plain_view)) for _ in range(ROUNDS)], 0
    )
    print(
        f"  {1 / quick:,.0f} views a second of {len(head.mesh.triangles):,} triangles, "
        f"NumPy {1 / plain:,.0f}, ratio {plain / quick:.1f}"
    )
    return {"render": float(plain / quick)}
