"""Slow down a model, so that a test can act in the middle of its pass."""

import threading

ITEM_SECONDS = 0.4


class SlowPass:
    """Count the calls of a model's method, and delay each until `finish_event` is set."""

    def __init__(self, monkeypatch, model_class, method_name):
        self.calls = []
        self.finish_event = threading.Event()
        method = getattr(model_class, method_name)

        def call_slowly(*arguments, **options):
            self.finish_event.wait(ITEM_SECONDS)
            self.calls.append(arguments)
            return method(*arguments, **options)

        monkeypatch.setattr(model_class, method_name, call_slowly)
