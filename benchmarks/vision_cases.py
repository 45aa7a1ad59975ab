"""The transforms and operators that benchmarks/vision.py races, as each library spells them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision.transforms import InterpolationMode as Mode

MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]

Call = Callable[[Any], Any]


@dataclass
class Case:
    """One call of torchvision's, and of Kiln's function of the same name."""

    label: str
    arguments: dict[str, Any] = field(default_factory=dict)
    # Pillow's own call, where that is shorter than torchvision's way to it.
    pillow: Call | None = None
    # OpenCV's nearest equivalent, which need not give the same pixels.
    opencv: Call | None = None

    @property
    def name(self) -> str:
        return self.label.split()[0]


def table(function: Callable[[Any], Any]) -> Call:
    levels = np.clip(function(np.arange(256)), 0, 255).astype(np.uint8)
    return lambda a: cv2.LUT(a, levels)


def gray3(a: Any) -> Any:
    return cv2.cvtColor(cv2.cvtColor(a, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def shift_hue(a: Any) -> Any:
    return cv2.cvtColor(
        cv2.add(cv2.cvtColor(a, cv2.COLOR_RGB2HSV_FULL), np.array([25.0, 0, 0, 0])), cv2.COLOR_HSV2RGB_FULL
    )


def each_channel(function: Call) -> Call:
    return lambda a: cv2.merge([function(plane) for plane in cv2.split(a)])


def resizes(width: int, height: int) -> list[Case]:
    def case(label: str, size: tuple[int, int], mode: Mode, opencv: int | None) -> Case:
        return Case(
            label,
            {"size": size[::-1], "interpolation": mode},
            lambda p: p.resize(size, Image.Resampling[mode.name]),
            None if opencv is None else lambda a: cv2.resize(a, size, interpolation=opencv),
        )

    flags = {
        Mode.NEAREST: cv2.INTER_NEAREST,
        Mode.BOX: cv2.INTER_AREA,
        Mode.BILINEAR: cv2.INTER_LINEAR,
        Mode.HAMMING: None,
        Mode.BICUBIC: cv2.INTER_CUBIC,
        Mode.LANCZOS: cv2.INTER_LANCZOS4,
    }
    smaller = (width * 3 // 7, height * 3 // 7)
    return [case(f"resize {mode.value}", smaller, mode, flag) for mode, flag in flags.items()] + [
        case("resize bilinear, up", (width * 8 // 7, height * 8 // 7), Mode.BILINEAR, cv2.INTER_LINEAR)
    ]


def geometry(w: int, h: int) -> list[Case]:
    top, left, high, wide = h // 8, w // 8, h * 3 // 4, w * 3 // 4
    part = {"top": top, "left": left, "height": high, "width": wide}
    box = (left, top, left + wide, top + high)
    turn = cv2.getRotationMatrix2D((w / 2, h / 2), 17, 1)
    corners = [[0, 0], [w, 0], [w, h], [0, h]]
    moved = [[w // 9, h // 7], [w - w // 11, h // 13], [w - w // 6, h - h // 9], [w // 17, h - h // 8]]
    tilt = cv2.getPerspectiveTransform(np.array(corners, np.float32), np.array(moved, np.float32))
    motion = {"angle": -17.0, "translate": [5, -3], "scale": 1.1, "shear": [4.0, 0.0]}

    def cut(a: Any) -> Any:
        return a[top : top + high, left : left + wide]

    def turned(flags: int) -> Call:
        return lambda a: cv2.warpAffine(a, turn, (w, h), flags=flags)

    return [
        Case("hflip", {}, ImageOps.mirror, lambda a: cv2.flip(a, 1)),
        Case("vflip", {}, ImageOps.flip, lambda a: cv2.flip(a, 0)),
        Case("crop", part, lambda p: p.crop(box), lambda a: cut(a).copy()),
        Case("center_crop", {"output_size": [high, wide]}, lambda p: p.crop(box), lambda a: cut(a).copy()),
        Case("resized_crop", {**part, "size": [224, 224]}, None, lambda a: cv2.resize(cut(a), (224, 224))),
        *resizes(w, h),
        Case(
            "pad",
            {"padding": [16]},
            lambda p: ImageOps.expand(p, 16),
            lambda a: cv2.copyMakeBorder(a, 16, 16, 16, 16, cv2.BORDER_CONSTANT),
        ),
        Case("rotate nearest", {"angle": 17.0}, lambda p: p.rotate(17), turned(cv2.INTER_NEAREST)),
        Case("rotate bilinear", {"angle": 17.0, "interpolation": Mode.BILINEAR}, None, turned(cv2.INTER_LINEAR)),
        Case("affine nearest", motion, None, turned(cv2.INTER_NEAREST)),
        Case("affine bicubic", {**motion, "interpolation": Mode.BICUBIC}, None, turned(cv2.INTER_CUBIC)),
        Case(
            "perspective bilinear",
            {"startpoints": corners, "endpoints": moved},
            None,
            lambda a: cv2.warpPerspective(a, tilt, (w, h)),
        ),
    ]


def colours() -> list[Case]:
    sharp = np.full((3, 3), -1 / 13, np.float32)
    sharp[1, 1] = 21 / 13
    return [
        Case("invert", {}, ImageOps.invert, cv2.bitwise_not),
        Case(
            "adjust_brightness",
            {"brightness_factor": 1.3},
            lambda p: ImageEnhance.Brightness(p).enhance(1.3),
            lambda a: cv2.convertScaleAbs(a, alpha=1.3),
        ),
        Case(
            "adjust_contrast",
            {"contrast_factor": 0.7},
            lambda p: ImageEnhance.Contrast(p).enhance(0.7),
            lambda a: cv2.convertScaleAbs(a, alpha=0.7, beta=0.3 * cv2.mean(cv2.cvtColor(a, cv2.COLOR_RGB2GRAY))[0]),
        ),
        Case(
            "adjust_saturation",
            {"saturation_factor": 0.7},
            lambda p: ImageEnhance.Color(p).enhance(0.7),
            lambda a: cv2.addWeighted(a, 0.7, gray3(a), 0.3, 0),
        ),
        Case("adjust_hue", {"hue_factor": 0.1}, None, shift_hue),
        Case(
            "adjust_sharpness",
            {"sharpness_factor": 2.0},
            lambda p: ImageEnhance.Sharpness(p).enhance(2),
            lambda a: cv2.filter2D(a, -1, sharp),
        ),
        Case("posterize", {"bits": 3}, lambda p: ImageOps.posterize(p, 3), table(lambda x: x & 0xE0)),
        Case("solarize", {"threshold": 128}, ImageOps.solarize, table(lambda x: np.where(x < 128, x, 255 - x))),
        Case(
            "autocontrast",
            {},
            ImageOps.autocontrast,
            each_channel(lambda a: cv2.normalize(a, np.empty_like(a), 0, 255, cv2.NORM_MINMAX)),
        ),
        Case("equalize", {}, ImageOps.equalize, each_channel(cv2.equalizeHist)),
        Case(
            "gaussian_blur",
            {"kernel_size": [7, 7], "sigma": [1.4, 1.4]},
            lambda p: p.filter(ImageFilter.GaussianBlur(1.4)),
            lambda a: cv2.GaussianBlur(a, (7, 7), 1.4),
        ),
        Case("rgb_to_grayscale", {}, lambda p: p.convert("L"), lambda a: cv2.cvtColor(a, cv2.COLOR_RGB2GRAY)),
    ]


def letterbox_with_opencv(a: Any, side: int = 640) -> Any:
    ratio = side / max(a.shape[:2])
    w, h = round(a.shape[1] * ratio), round(a.shape[0] * ratio)
    top, left = (side - h) // 2, (side - w) // 2
    return cv2.copyMakeBorder(
        cv2.resize(a, (w, h)), top, side - h - top, left, side - w - left, cv2.BORDER_CONSTANT, value=(114,) * 3
    )


def boxes(random: np.random.Generator, count: int, side: float) -> Any:
    """Boxes as a detector proposes them: about ten around each object."""
    objects = random.uniform([0, 0, side / 40, side / 40], [side, side, side / 4, side / 4], (count // 10, 4))
    near = objects[random.integers(len(objects), size=count)]
    near += random.normal(0, 0.08, (count, 4)) * np.tile(near[:, 2:], 2)
    return np.hstack([near[:, :2] - near[:, 2:] / 2, near[:, :2] + near[:, 2:] / 2]).astype(np.float32)


def operators() -> list[Case]:
    random = np.random.default_rng(1)

    def normal(*shape: int) -> Any:
        return random.standard_normal(shape, np.float32)

    def suppression(count: int) -> dict[str, Any]:
        return {"boxes": boxes(random, count, 800), "scores": normal(count), "iou_threshold": 0.5}

    def regions(count: int, channels: int, side: int) -> dict[str, Any]:
        rois = np.hstack([np.zeros((count, 1), np.float32), boxes(random, count, 800)])
        return {"input": normal(1, channels, side, side), "boxes": rois, "output_size": 7, "spatial_scale": side / 800}

    return [
        *(Case(f"nms {count} boxes", suppression(count)) for count in (100, 1000, 10000)),
        Case("batched_nms 5000 boxes, 80 classes", {**suppression(5000), "idxs": random.integers(80, size=5000)}),
        *(
            Case(f"roi_align {count} boxes, 256x{side}x{side}", {**regions(count, 256, side), "sampling_ratio": 2})
            for count, side in ((10, 50), (100, 50), (1000, 200))
        ),
        Case("roi_pool 100 boxes, 256x50x50", regions(100, 256, 50)),
        Case("ps_roi_align 100 boxes, 490x50x50", regions(100, 490, 50)),
        Case("ps_roi_pool 100 boxes, 490x50x50", regions(100, 490, 50)),
        Case(
            "deform_conv2d 3x3, 64x56x56",
            {
                "input": normal(1, 64, 56, 56),
                "offset": normal(1, 18, 56, 56),
                "weight": normal(64, 64, 3, 3) / 24,
                "padding": 1,
            },
        ),
    ]
