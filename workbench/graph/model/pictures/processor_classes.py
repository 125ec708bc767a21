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
    refused: tuple[str, ...] = ()
    """The settings that have an effect which is not reproduced."""


_CLIP = ProcessorClass({"size": 224, **_CROP_224, **_OPENAI}, is_square=False)
_DETR = ProcessorClass(
    {"size": 800, "max_size": 1333, "do_pad": True, **_IMAGENET},
    (*_WHOLE, *_PAD, "max_size", "pad_and_return_pixel_mask"),
    is_square=False,
)
_MASKFORMER = ProcessorClass(
    {"size": 800, "max_size": 1333, "size_divisor": 32, **_IMAGENET},
    (*_WHOLE, "max_size", "size_divisor"),
    is_square=False,
    refused=("pad_size",),
)
_DPT = ProcessorClass(
    {"size": 384, **_HALF, **_BICUBIC}, (*_WHOLE, "keep_aspect_ratio", "ensure_multiple_of", "do_pad", "size_divisor")
)
_TIPS = ProcessorClass({"size": 448, "do_normalize": False})
_MOBILENET = ProcessorClass({"size": 256, **_CROP_224, **_HALF}, is_square=False)

CLASSES = {
    "beit": ProcessorClass({"size": 224, "crop_size": 224, "do_center_crop": False, **_HALF, **_BICUBIC}, _CROPPED),
    "bit": _CLIP,
    "blip": ProcessorClass({"size": 384, **_OPENAI}),
    "chameleon": ProcessorClass(
        {
            "size": 512,
            "do_center_crop": True,
            "crop_size": 512,
            "resample": 1,
            "rescale_factor": 0.0078,
            "image_mean": 1,
            "image_std": 1,
        },
        is_square=False,
    ),
    "chineseclip": _CLIP,
    "clip": _CLIP._replace(refused=("use_square_size",)),
    "conditionaldetr": _DETR,
    "convnext": ProcessorClass(
        {"size": 384, "crop_pct": 0.875, **_HALF, **_BICUBIC}, (*_CROPPED, "crop_pct"), is_square=False
    ),
    "deformabledetr": _DETR,
    "deit": ProcessorClass({"size": 256, **_CROP_224, **_HALF, **_BICUBIC}),
    "detr": _DETR,
    "dinov3vit": ProcessorClass({"size": 224, **_IMAGENET}, _CROPPED),
    "dpt": _DPT,
    "efficientnet": ProcessorClass(
        {"size": 346, "crop_size": 289, "do_center_crop": False, "include_top": True, **_HALF, **_BICUBIC},
        (*_CROPPED, "include_top", "rescale_offset"),
    ),
    "gemma3": ProcessorClass({"size": 224, **_HALF}, _WHOLE),
    "glpn": ProcessorClass(
        {"size_divisor": 32, "do_normalize": False}, ("do_resize", "resample", *_RESCALE, *_NORMALIZE, "size_divisor")
    ),
    "groundingdino": _DETR,
    "levit": ProcessorClass({"size": 224, "crop_pct": 0.875, **_CROP_224, **_IMAGENET, **_BICUBIC}, is_square=False),
    "llava": _CLIP._replace(reads=_CROPPED, refused=("do_pad",)),
    "mask2former": _MASKFORMER,
    "maskformer": _MASKFORMER,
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
    "ppchart2table": ProcessorClass({"size": 1024, **_OPENAI}),
    "promptdepthanything": _DPT,
    "pvt": ProcessorClass({"size": 224, **_IMAGENET, **_BICUBIC}),
    "rtdetr": ProcessorClass({"size": 640, "do_normalize": False, **_IMAGENET}, (*_WHOLE, *_PAD)),
    "sam": ProcessorClass({"size": {"longest_edge": 1024}, "do_pad": True, "pad_size": 1024, **_IMAGENET}),
    "sam2": ProcessorClass({"size": 1024, **_IMAGENET}),
    "sam3": ProcessorClass({"size": 1008, **_HALF}),
    "sapiens2": ProcessorClass({"size": (1024, 768), "crop_size": 224, **_IMAGENET}, _CROPPED, refused=("do_pad",)),
    "segformer": ProcessorClass({"size": 512, **_IMAGENET}, _WHOLE),
    "seggpt": ProcessorClass({"size": 448, **_IMAGENET, **_BICUBIC}, _WHOLE),
    "siglip": ProcessorClass({"size": {"height": 224, "width": 224}, **_HALF, **_BICUBIC}, is_square=False),
    "swin2sr": ProcessorClass(
        {"do_pad": True, "size_divisor": 8, "do_normalize": False}, (*_RESCALE, *_PAD, "size_divisor")
    ),
    "tipsv2": _TIPS,
    "tipsv2dpt": _TIPS,
    "vit": ProcessorClass({"size": 224, **_HALF}),
    "yolos": _DETR,
}
# The model types that borrow another's processor.
_BORROWERS = {
    "beit": ("data2vec-vision",),
    "bit": ("dinov2", "focalnet", "hiera"),
    "blip": ("blip-2", "instructblip"),
    "clip": ("aimv2", "aimv2_vision_model", "altclip", "git", "groupvit", "kosmos-2", "metaclip_2", "mlcd", "xclip"),
    "convnext": ("convnextv2", "cvt", "regnet", "resnet"),
    "detr": ("omdet-turbo", "table-transformer"),
    "dpt": ("depth_anything",),
    "efficientnet": ("align",),
    "mobilevit": ("mobilevitv2",),
    "pvt": ("pvt_v2",),
    "sam": ("sam_hq",),
    "segformer": ("upernet",),
    "vit": ("clipseg", "dinat", "ijepa", "mgp-str", "swiftformer", "swin", "swinv2", "trocr", "vit_mae", "vit_msn"),
}
# The base classes of transformers and of transformers.js. They have no defaults.
_BASE_CLASSES = ("base", "image")


def family_of(class_name: str) -> str:
    """Its key in CLASSES, or empty for a base class.

    Release 4 called the same classes feature extractors, or gave them a suffix.
    """
    family = re.sub(r"(ImageProcessor|FeatureExtractor)(Fast|Pil)?$", "", class_name).lower()
    return "" if family in _BASE_CLASSES else family


def family_for(model_type: str) -> str:
    """The key in CLASSES of the processor that transformers takes for this type of model, or else empty."""
    own = re.sub("[-_]", "", model_type)
    if own in CLASSES:
        return own
    return next((family for family, types in _BORROWERS.items() if model_type in types), "")
