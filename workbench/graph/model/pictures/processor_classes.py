"""The image processors of transformers 5 that are reproduced, with their defaults."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.graph.model.pictures.preprocessor import CLIP_MEAN, CLIP_STD, IMAGENET_MEAN, IMAGENET_STD

_RESIZE = ("do_resize", "size", "resample")
_CROP = ("do_center_crop", "crop_size")
_RESCALE = ("do_rescale", "rescale_factor")
_NORMALIZE = ("do_normalize", "image_mean", "image_std")
_PAD = ("do_pad", "pad_size")
_WHOLE = (*_RESIZE, *_RESCALE, *_NORMALIZE)
_CROPPED = (*_WHOLE, *_CROP)
_COMMON = (*_CROPPED, *_PAD)

_BICUBIC = {"resample": 3}
_HALF = {"image_mean": 0.5, "image_std": 0.5}
_IMAGENET = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
_OPENAI = {"image_mean": CLIP_MEAN, "image_std": CLIP_STD, **_BICUBIC}
_CROP_224 = {"do_center_crop": True, "crop_size": 224}


class ProcessorClass(NamedTuple):
    defaults: Mapping[str, Any]
    reads: tuple[str, ...] = _COMMON
    """The settings that have an effect in transformers."""
    is_square: bool = True
    """Whether a size of one number is a square, and not the shorter side."""


_CLIP = ProcessorClass({"size": 224, **_CROP_224, **_OPENAI}, is_square=False)
_DETR = ProcessorClass(
    {"size": 800, "max_size": 1333, "do_pad": True, **_IMAGENET},
    (*_WHOLE, *_PAD, "max_size", "pad_and_return_pixel_mask"),
    is_square=False,
)
_MOBILENET = ProcessorClass({"size": 256, **_CROP_224, **_HALF}, is_square=False)

CLASSES = {
    "beit": ProcessorClass({"size": 224, "crop_size": 224, "do_center_crop": False, **_HALF, **_BICUBIC}, _CROPPED),
    "bit": _CLIP,
    "blip": ProcessorClass({"size": 384, **_OPENAI}),
    "chineseclip": _CLIP,
    "clip": _CLIP._replace(reads=(*_COMMON, "use_square_size")),
    "conditionaldetr": _DETR,
    "convnext": ProcessorClass(
        {"size": 384, "crop_pct": 0.875, **_HALF, **_BICUBIC}, (*_CROPPED, "crop_pct"), is_square=False
    ),
    "deformabledetr": _DETR,
    "deit": ProcessorClass({"size": 256, **_CROP_224, **_HALF, **_BICUBIC}),
    "detr": _DETR,
    "dpt": ProcessorClass(
        {"size": 384, **_HALF, **_BICUBIC},
        (*_WHOLE, "keep_aspect_ratio", "ensure_multiple_of", "do_pad", "size_divisor"),
    ),
    "efficientnet": ProcessorClass(
        {"size": 346, "crop_size": 289, "do_center_crop": False, "include_top": True, **_HALF, **_BICUBIC},
        (*_CROPPED, "include_top", "rescale_offset"),
    ),
    "glpn": ProcessorClass(
        {"size_divisor": 32, "do_normalize": False}, ("do_resize", "resample", *_RESCALE, *_NORMALIZE, "size_divisor")
    ),
    "groundingdino": _DETR,
    "levit": ProcessorClass({"size": 224, "crop_pct": 0.875, **_CROP_224, **_IMAGENET, **_BICUBIC}, is_square=False),
    "mobilenetv1": _MOBILENET,
    "mobilenetv2": _MOBILENET._replace(reads=_CROPPED),
    "mobilevit": ProcessorClass(
        {
            "size": 224,
            "do_center_crop": True,
            "crop_size": 256,
            "do_normalize": False,
            "do_flip_channel_order": True,
            **_BICUBIC,
        },
        (*_RESIZE, *_CROP, *_RESCALE, "do_flip_channel_order"),
        is_square=False,
    ),
    "owlvit": ProcessorClass(
        {"size": 768, "crop_size": 768, "do_center_crop": False, **_OPENAI}, (*_COMMON, "rescale")
    ),
    "poolformer": ProcessorClass(
        {"size": 224, "crop_pct": 0.9, **_CROP_224, **_IMAGENET, **_BICUBIC}, (*_COMMON, "crop_pct"), is_square=False
    ),
    "pvt": ProcessorClass({"size": 224, **_IMAGENET, **_BICUBIC}),
    "rtdetr": ProcessorClass({"size": 640, "do_normalize": False, **_IMAGENET}, (*_WHOLE, *_PAD)),
    "sam": ProcessorClass({"size": {"longest_edge": 1024}, "do_pad": True, "pad_size": 1024, **_IMAGENET}),
    "segformer": ProcessorClass({"size": 512, **_IMAGENET}, _WHOLE),
    "siglip": ProcessorClass({"size": {"height": 224, "width": 224}, **_HALF, **_BICUBIC}, is_square=False),
    "swin2sr": ProcessorClass(
        {"do_pad": True, "size_divisor": 8, "do_normalize": False}, (*_RESCALE, *_PAD, "size_divisor")
    ),
    "vit": ProcessorClass({"size": 224, **_HALF}),
    "yolos": _DETR,
}


def family_of(class_name: str) -> str:
    """Its key in CLASSES. Release 4 called the same classes feature extractors, or gave them a suffix."""
    return re.sub(r"(ImageProcessor|FeatureExtractor)(Fast|Pil)?$", "", class_name).lower()
