"""Describe the published DETR model: its identity, dimensions and classes."""

from semblant.vision.hub.published_model import PublishedFile, PublishedModel

DETR_WEIGHTS_FILE = PublishedFile(
    "model.safetensors",
    166_587_896,
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
DETR_MODEL = PublishedModel(
    "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", (DETR_WEIGHTS_FILE,)
)

DETR_SIDE_PIXELS = 512  # of a square with the input's area
DETR_DRAFT_SIDE_PIXELS = 384
DETR_PADDING_PIXELS = 3  # a border of the mean colour, as the first convolution's padding
RESNET_BLOCK_COUNTS = (3, 4, 6, 3)  # for each stage of the backbone
DETR_STRIDE_PIXELS = 32  # the side of the area of one token
DETR_LAYER_COUNT = 6
DETR_HEAD_COUNT = 8
DETR_HIDDEN_SIZE = 256

# Mask R-CNN uses these thresholds too, because the calibration was fitted to DETR's detections.
MIN_DETECTION_SCORE = 0.2
MIN_BEST_OF_CLASS_SCORE = 0.002  # even a weak best detection of a class helps ranking
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

# A dash marks an id that COCO does not use.
_NAMES_BY_COCO_ID = (
    "-, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, "
    "fire hydrant, -, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, "
    "elephant, bear, zebra, giraffe, -, backpack, umbrella, -, -, handbag, tie, suitcase, frisbee, "
    "skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, "
    "tennis racket, bottle, -, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, "
    "orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, -, "
    "dining table, -, -, toilet, -, tv, laptop, mouse, remote, keyboard, cell phone, microwave, "
    "oven, toaster, sink, refrigerator, -, book, clock, vase, scissors, teddy bear, hair drier, "
    "toothbrush"
).split(", ")
COCO_CLASS_IDS = [class_id for class_id, name in enumerate(_NAMES_BY_COCO_ID) if name != "-"]
COCO_CLASS_NAMES = tuple(_NAMES_BY_COCO_ID[class_id] for class_id in COCO_CLASS_IDS)
