"""Frozen ResNet features of frames, and their cache."""

import os

# Both libraries report usage unless told not to, onnxruntime as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
