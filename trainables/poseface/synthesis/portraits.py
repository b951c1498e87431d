"""Labelled photos of synthetic people, rendered from the procedural head."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, groupby
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.random import Generator

from poseface.data.face import CROP_PX, Face, Image
from poseface.data.threads import CORES, all_at_once, in_threads
from poseface.synthesis.appearance import paint_face
from poseface.synthesis.hair import Hair
from poseface.synthesis.head import EXPRESSIONS, procedural_head
from poseface.synthesis.mesh import Mesh, vertex_normals
from poseface.synthesis.morphable import EXPRESSION_MODES, IDENTITY_MODES, Floats, Pose
from poseface.synthesis.rasteriser import rasterise
from poseface.synthesis.shading import Scene, expose
from poseface.synthesis.views import CAPTURES, RenderSettings, Stream, View, plan_views

_SUPERSAMPLING = 2
_PHOTO_S = 0.004

# A point inside the head is held at one place in the crop. It lies far enough forward that the nose
# stays in frame in profile.
_PIVOT_CM = np.array([[0.0, 1.5, 4.0]])
_PIVOT_IN_CROP = np.array([0.5, 0.53, 0.0])
_CROP_CM = 23.0
_MAX_ROLL_DEG, _MAX_SHIFT, _MAX_ZOOM = 5.0, 0.02, 0.04

# Beyond this many standard deviations, modes that share a region can fold the surface.
_MAX_IDENTITY_WEIGHT = 2.3
_MAX_TWITCH = 0.15
_MOODS: dict[str, dict[str, float]] = {
    "neutral": {},
    "smile": {"smile": 1.0, "squint": 0.6, "jaw open": 0.15},
    "surprise": {"inner brow raise": 0.9, "outer brow raise": 0.9, "jaw open": 0.7},
    "frown": {"brow lower": 0.9, "frown": 0.7, "lip press": 0.5},
    "squint": {"blink": 0.5, "squint": 0.8, "sneer": 0.6, "brow lower": 0.4},
}
_MOOD_CHANCES = (0.4, 0.3, 0.1, 0.1, 0.1)


@dataclass(frozen=True, eq=False)
class Person:
    """All that stays the same between one synthetic person's photos."""

    identity: Floats
    """α_id of equation 1, [30]."""
    hair: Hair
    colours: Floats
    """RGB at each vertex of the head and its hair."""

    @classmethod
    def sample(cls, seed: int, number: int) -> Self:
        rng = Stream.LOOK.generator(seed, number)
        identity = rng.normal(size=IDENTITY_MODES).clip(-_MAX_IDENTITY_WEIGHT, _MAX_IDENTITY_WEIGHT)
        hair = Hair.sample(rng)
        return cls(identity, hair, hair.dye(paint_face(hair.colour, rng)))

    def photograph(
        self, expression: Floats, pose: Pose, scene: Scene, rng: Generator
    ) -> tuple[Image, Floats]:
        """A photo and its [68, 2] landmarks, for expression weights [29]."""
        model = procedural_head()
        shape = model.shape(self.identity, expression)
        mesh = self.hair.grow(Mesh(shape, model.triangles))
        lit = scene.shade(self.colours, vertex_normals(mesh), pose.rotation)
        canvas_px = _SUPERSAMPLING * CROP_PX
        points_px = canvas_px * pose.place(mesh.vertices)
        raster = rasterise(points_px, mesh.triangles, lit, scene.backdrop(canvas_px), cull=True)
        return expose(raster.values, CROP_PX, rng), pose.place(shape[model.landmarks])[:, :2]


def render_faces(settings: RenderSettings) -> Iterator[Face]:
    """A face for each of `plan_views(settings)`, in its order and the same every time."""
    procedural_head()  # Once, before the threads all want it.
    planned, render = plan_views(settings), partial(_render_person, settings.seed)
    people = (list(views) for _, views in groupby(planned, attrgetter("person")))
    render_all = partial(all_at_once, render, whole_s=len(planned) * _PHOTO_S)
    for some in in_threads(render_all, batched(people, 16 * CORES), 1):
        yield from chain(*some)


def _render_person(seed: int, views: list[View]) -> list[Face]:
    person = Person.sample(seed, views[0].person)
    return [_render(person, view, seed) for view in views]


def _render(person: Person, view: View, seed: int) -> Face:
    rng = Stream.PHOTO.generator(seed, view.person, view.number)
    capture_rng = Stream.CAPTURE.generator(seed, view.person, CAPTURES.index(view.capture))
    pose = _frame(view, rng)
    mood, expression = _pull_face(rng)
    image, landmarks = person.photograph(expression, pose, Scene.sample(capture_rng, rng), rng)
    return Face(
        identity=view.identity,
        image=image,
        yaw_deg=pose.yaw_deg,
        pitch_deg=pose.pitch_deg,
        roll_deg=pose.roll_deg,
        translation=pose.translation,
        scale=pose.scale,
        landmarks=landmarks,
        capture=view.capture,
        expression=mood,
        alignment="rendered",
        synthetic=True,
        shape_model=procedural_head().name,
        shape_parameters=person.identity,
        expression_parameters=expression,
    )


def _frame(view: View, rng: Generator) -> Pose:
    """The view's pose, cropped with the small errors of a face detector."""
    roll, zoom, shift_x, shift_y = rng.uniform(-1, 1, 4).tolist()
    scale = (1 + _MAX_ZOOM * zoom) / _CROP_CM
    pose = Pose(view.yaw_deg, view.pitch_deg, _MAX_ROLL_DEG * roll, scale=scale)
    target = _PIVOT_IN_CROP + _MAX_SHIFT * np.array([shift_x, shift_y, 0])
    return replace(pose, translation=tuple((target - pose.place(_PIVOT_CM)[0]).tolist()))


def _pull_face(rng: Generator) -> tuple[str, Floats]:
    """A mood's name and its α_exp, [29], which is never quite symmetric."""
    mood = str(rng.choice(list(_MOODS), p=_MOOD_CHANCES))
    weights = rng.uniform(0.5, 1) * np.array([_MOODS[mood].get(name, 0) for name in EXPRESSIONS])
    return mood, np.minimum(weights + rng.uniform(0, _MAX_TWITCH, EXPRESSION_MODES), 1)
