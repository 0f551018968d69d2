"""Compare the time of each hand-crafted descriptor with the encoder's, on the same picture."""

import statistics
import time
from collections import defaultdict

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Setup
from semblant.common.arrays import Mask
from semblant.evaluation.systems import DESCRIPTORS_BY_NAME
from semblant.media.decode import decode_picture
from semblant.papers import kernel
from semblant.papers.descriptor_input import DescriptorInput, ModelOutputs
from semblant.papers.features.raster import RASTER_SIDE_PIXELS
from semblant.progress import ignore_progress
from semblant.vision.siglip import SiglipEncoder


class _FixedMaskInput(DescriptorInput):
    """A descriptor input whose object mask is a centered square, so masks take no time."""

    def compute_object_mask(self) -> Mask:
        square = np.ones((RASTER_SIDE_PIXELS // 2, RASTER_SIDE_PIXELS // 2), bool)
        return np.pad(square, RASTER_SIDE_PIXELS // 4)


def run_suite(setup: Setup) -> None:
    """Print the median times on one core, over 100 COCO pictures."""
    encoder = SiglipEncoder()
    encoder.prepare(ignore_progress)
    descriptor_groups = {
        name: [descriptor]
        for name, descriptor in DESCRIPTORS_BY_NAME.items()
        if not descriptor.is_from_encoder
    }
    descriptor_groups["all eight of kernel"] = list(kernel.METHOD.descriptor_weights)
    times_by_name = defaultdict(list)
    with threadpool_limits(1):
        for path in sorted((setup.data / "coco/images").iterdir())[:100]:
            image = decode_picture(path, encoder.side).image
            start = time.perf_counter()
            encoding = encoder.encode_picture(image)
            times_by_name["the encoder"].append(time.perf_counter() - start)
            model_outputs = ModelOutputs(encoding.members, encoding.boxes, image.size, [], None)
            for name, descriptors in descriptor_groups.items():
                start = time.perf_counter()
                # The input caches resized images, so a new one includes resizing in each time.
                descriptor_input = _FixedMaskInput(image, model_outputs, encoder, bulk=True)
                for descriptor in descriptors:
                    descriptor.compute_values(descriptor_input)
                times_by_name[name].append(time.perf_counter() - start)
    print("\nMedian time for a picture of 640 px on one core, and the encoder's ratio to it")
    medians = {name: statistics.median(times) for name, times in times_by_name.items()}
    for name, seconds in medians.items():
        print(f"  {name:22}{1e3 * seconds:6.1f} ms{medians['the encoder'] / seconds:7.1f}x")
