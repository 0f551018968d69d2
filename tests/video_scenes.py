"""Write lossless videos whose frames the fake models understand."""

import numpy as np
from PIL import Image
from support import PatchDetector
from videos import repeat_scenes, write_video

SCENE_SECONDS = 2


def create_frame(colour, *objects):
    """Return a frame of `colour` for `PatchDetector`. Each of `objects` is (class, left, top)."""
    image = Image.new("RGB", (200, 100), colour)
    image = Image.fromarray(np.asarray(image).clip(10, 245))
    image.paste("gray", (170, 0, 200, 100))  # the sampler skips frames of one colour
    for class_name, left, top in objects:
        patch_colour = 255, PatchDetector.name.classes.index(class_name) + 1, 0
        image.paste(patch_colour, (left, top, left + 16, top + 16))
    return image


def write_scene_video(path, *scenes):
    """Write each of `scenes`, a colour or the arguments of `create_frame`, for `SCENE_SECONDS`."""
    frames = [create_frame(*([scene] if isinstance(scene, str) else scene)) for scene in scenes]
    return write_frames_video(path, frames)


def write_frames_video(path, frames):
    """Write each of the images `frames` for `SCENE_SECONDS`."""
    return write_video(
        path,
        repeat_scenes(frames, SCENE_SECONDS, frame_rate=2),
        frame_rate=2,
        codec="libx264rgb",
        codec_attributes={"pix_fmt": "rgb24"},
        codec_options={"qp": "0"},
        tags={"encoder": path.name, "copyright": path.name},
    )


def get_scene_index(time):
    return None if time is None else int(time // SCENE_SECONDS)


def list_scene_hits(hits):
    """Return the stem of each hit, with the index of the scene at its time."""
    return [(hit.path.stem, get_scene_index(hit.time)) for hit in hits]
