"""Fake encoders for Ray. Each worker imports this module, so it does not import pytest."""

import hashlib
import os
import signal
import time
from pathlib import Path

from support import ColourEncoder


class LoggingEncoder(ColourEncoder):
    """Logs the process id, the picture's digest and the visible GPUs for each call.

    Each process blocks at its 25th picture while the file `log.gate` exists.
    """

    def __init__(self, log, batch_size=0):
        super().__init__()
        self.log = Path(log)
        self.batch = batch_size

    def encode_picture(self, image):
        with self.log.open("a") as log:
            gpus = os.environ.get("CUDA_VISIBLE_DEVICES") or "none"
            print(os.getpid(), hashlib.sha256(image.tobytes()).hexdigest(), gpus, file=log)
        while len(self.encoded_images) == 24 and self.log.with_suffix(".gate").exists():
            time.sleep(0.02)
        return super().encode_picture(image)


class FailingEncoder(LoggingEncoder):
    """Raises or kills its process, as `failure` says, on every call."""

    def __init__(self, log, batch_size, failure):
        super().__init__(log, batch_size)
        self.failure = failure

    def encode_picture(self, image):
        super().encode_picture(image)
        if self.failure == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ZeroDivisionError("test failure")
