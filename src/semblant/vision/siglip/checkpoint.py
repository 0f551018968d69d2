"""Describe the published SigLIP 2 model: its identity and dimensions."""

from semblant.vision.hub.published_model import PublishedFile, PublishedModel

SIGLIP_LAYER_COUNT = 12
SIGLIP_HEAD_COUNT = 12
SIGLIP_HIDDEN_SIZE = 768
PATCH_SIDE_PIXELS = 16
PATCH_GRID_SIDE = 14  # in patches
PATCH_COUNT = PATCH_GRID_SIDE * PATCH_GRID_SIDE
SIGLIP_SIDE_PIXELS = PATCH_SIDE_PIXELS * PATCH_GRID_SIDE
TEXT_TOKEN_COUNT = 64

REGION_COUNT = 16


SIGLIP_WEIGHTS_FILE = PublishedFile(
    "model.safetensors",
    1_500_800_904,
    "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
)
SIGLIP_TOKENIZER_FILE = PublishedFile(
    "tokenizer.model",
    4_241_003,
    "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
)
SIGLIP_MODEL = PublishedModel(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    (SIGLIP_TOKENIZER_FILE, SIGLIP_WEIGHTS_FILE),
)
BASELINES_FILE_NAME = "baselines.npy"  # in the build directory
