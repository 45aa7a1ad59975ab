"""Holds Kiln's transforms, operators and codecs to torchvision and Pillow. Run it through tools/test_vision."""

import io
import random

import kiln
import numpy as np
import pytest
import torch
import torchvision.ops
import torchvision.transforms.functional as tv
from PIL import Image, ImageOps
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms.v2.functional import uniform_temporal_subsample

FILTERS = [Mode.NEAREST, Mode.BOX, Mode.BILINEAR, Mode.HAMMING, Mode.BICUBIC, Mode.LANCZOS]


def noise(r, least=1, most=130):
    shape = (r.randint(least, most), r.randint(least, most), *r.choice([(), (3,), (3,)]))
    low = r.choice([0, r.randrange(256)])
    return np.random.default_rng(r.getrandbits(32)).integers(
        low, r.choice([255, r.randint(low, 255)]) + 1, shape, np.uint8
    )


def factor(r):
    return r.choice([0.0, 1.0, 2.0, r.random(), 3 * r.random()])


def part(r):
    return [r.randint(-9, 60), r.randint(-9, 60), r.randint(1, 90), r.randint(1, 90)]


def size(r):
    return [r.randint(1, r.choice([20, 150, 400])) for _ in range(r.choice([1, 2, 2]))]


def rotation(r, mode):
    return [
        r.choice([r.uniform(-400, 400), 90 * r.randint(-4, 4)]),
        mode,
        r.random() < 0.5,
        r.choice([None, [20, 31]]),
        99,
    ]


def motion(r, mode):
    return [
        r.uniform(-180, 180),
        [r.randint(-9, 9), r.randint(-9, 9)],
        r.uniform(0.6, 2),
        [r.uniform(-20, 20), r.uniform(-9, 9)],
        mode,
        99,
    ]


def tilt(r, mode):
    corners = [[0, 0], [80, 0], [80, 80], [0, 80]]
    return [corners, [[x + r.uniform(-9, 9) for x in corner] for corner in corners], mode, 99]


EXACT = {
    **{
        name: lambda r: []
        for name in ("hflip", "vflip", "invert", "autocontrast", "equalize", "to_tensor", "pil_to_tensor")
    },
    **{f"adjust_{name}": lambda r: [factor(r)] for name in ("brightness", "contrast", "saturation", "sharpness")},
    "adjust_hue": lambda r: [r.uniform(-0.5, 0.5)],
    "posterize": lambda r: [r.randint(1, 8)],
    "solarize": lambda r: [r.choice([0, 256, r.uniform(0, 256)])],
    "rgb_to_grayscale": lambda r: [r.choice([1, 3])],
    "crop": part,
    "center_crop": lambda r: [size(r)],
    "resize": lambda r: [size(r), r.choice(FILTERS)],
    "resized_crop": lambda r: [*part(r), size(r), r.choice(FILTERS)],
    "pad": lambda r: [
        [r.randint(0, 9) for _ in range(r.choice([1, 2, 4]))],
        r.randrange(256),
        r.choice(["constant", "edge", "reflect", "symmetric"]),
    ],
    "rotate": lambda r: rotation(r, Mode.NEAREST),
    "affine": lambda r: motion(r, Mode.NEAREST),
    "perspective": lambda r: tilt(r, Mode.NEAREST),
}


def both(name, array, arguments):
    return getattr(kiln.transforms, name)(array, *arguments), np.asarray(
        getattr(tv, name)(Image.fromarray(array), *arguments)
    )


@pytest.mark.parametrize("name", EXACT)
def test_equals_pillow_bit_for_bit(name):
    r = random.Random(1)
    for _ in range(600 if name == "resize" else 100):
        array, arguments = noise(r, least=4 if name.startswith("resize") else 1), EXACT[name](r)
        actual, expected = both(name, array, arguments)
        assert np.array_equal(actual, expected), (array.shape, arguments)


@pytest.mark.parametrize(
    ("name", "arguments"), [("adjust_hue", [0.13]), ("adjust_hue", [-0.4]), ("rgb_to_grayscale", [])]
)
def test_is_exact_on_every_colour(name, arguments):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3]
    assert np.array_equal(*both(name, colours, arguments))


def test_crops_by_negative_padding_and_bounds_the_long_side():
    array = noise(random.Random(2), least=60)
    for name, arguments in [
        ("pad", [[-3, 4, 5, -6]]),
        ("resize", [40, Mode.BILINEAR, 41]),
    ]:
        assert np.array_equal(*both(name, array, arguments))


def test_reflects_what_negative_padding_leaves():
    array = noise(random.Random(2), least=60)
    assert np.array_equal(
        kiln.transforms.pad(array, [-3, 4, 5, -6], 0, "reflect"),
        both("pad", array[:-6, 3:], [[0, 4, 5, 0], 0, "reflect"])[1],
    )


@pytest.mark.parametrize("mode", [Mode.BILINEAR, Mode.BICUBIC])
@pytest.mark.parametrize(("name", "arguments"), [("rotate", rotation), ("affine", motion), ("perspective", tilt)])
def test_smooth_warps_are_close_even_on_noise(name, arguments, mode):
    r = random.Random(3)
    for _ in range(40):
        actual, expected = (x.astype(float).ravel() for x in both(name, noise(r, least=60), arguments(r, mode)))
        assert actual @ expected >= 0.999 * np.linalg.norm(actual) * np.linalg.norm(expected)
        assert np.abs(actual - expected).max() <= 1


def test_blur_is_close():
    r = random.Random(4)
    for _ in range(40):
        arguments = [
            [r.choice([1, 3, 9, 23]), r.choice([3, 5, 11])],
            r.choice([None, [r.uniform(0.1, 5), r.uniform(0.1, 2)]]),
        ]
        actual, expected = both("gaussian_blur", noise(r, least=12), arguments)
        assert np.abs(actual.astype(int) - expected).max() <= 3


def test_a_described_pipeline_equals_torchvision():
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    array = np.random.default_rng(5).integers(0, 256, (500, 333, 3), np.uint8)
    tensor = tv.to_tensor(tv.center_crop(tv.resize(Image.fromarray(array), 256), 224))
    compose = kiln.transforms.Compose.parse(
        f"[resize: 256, center_crop: 224, to_tensor, normalize: {{mean: {mean}, std: {std}}}]"
    )
    assert np.array_equal(compose(array), tv.normalize(tensor, mean, std))
    assert np.array_equal(kiln.transforms.normalize(tensor, mean, std), tv.normalize(tensor, mean, std))
    for image in (tensor * 0.77, tensor[:1], (tensor * 255).byte().permute(0, 2, 1)):
        assert np.array_equal(kiln.transforms.to_pil_image(image), tv.to_pil_image(image))
    assert np.array_equal(kiln.transforms.vflip(array[::-1, :, ::-1]), array[..., ::-1])
    with pytest.raises(TypeError, match="uint8"):
        kiln.transforms.hflip(array / 255)


def random_boxes(count, side):
    corners = torch.rand(count, 2) * side * 1.2 - side / 10
    return torch.cat([corners, corners + torch.rand(count, 2) * side / 2 + 0.1], 1)


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
def test_nms_with_negative_scores_and_ties(count):
    torch.manual_seed(count)
    for threshold in (0, 0.2, 1 / 3, 0.5, 0.7, 1):
        boxes, scores = random_boxes(count, 20).round(), torch.randn(count).round()
        assert np.array_equal(kiln.ops.nms(boxes, scores, threshold), torchvision.ops.nms(boxes, scores, threshold))
        # torchvision's order among equal scores of different classes is open.
        boxes, scores, classes = boxes + 9, torch.randperm(count) - 9.0, torch.randint(5, (count,))
        assert np.array_equal(
            kiln.ops.batched_nms(boxes, scores, classes, threshold),
            torchvision.ops.batched_nms(boxes, scores, classes, threshold),
        )


@pytest.mark.parametrize("name", ["roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"])
def test_regions(name):
    r = random.Random(6)
    torch.manual_seed(6)
    for _ in range(60):
        bins, count, side = (r.randint(1, 4), r.randint(1, 4)), r.choice([0, 1, 30]), r.choice([5, 40, 200])
        maps = torch.randn(2, bins[0] * bins[1] * r.choice([1, 3 if side > 5 else 300]), side, side + 3)
        rois = torch.cat([torch.randint(2, (count, 1)), random_boxes(count, 2 * side)], 1)
        more = [r.choice([-1, 1, 2]), r.random() < 0.5][: {"roi_align": 2, "ps_roi_align": 1}.get(name, 0)]
        actual, expected = (getattr(ops, name)(maps, rois, bins, 0.5, *more) for ops in (kiln.ops, torchvision.ops))
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_deform_conv2d():
    r = random.Random(7)
    torch.manual_seed(7)
    for _ in range(60):
        groups, offset_groups, kernel = r.choice([1, 2, 6]), r.choice([1, 3]), (r.randint(1, 3), r.randint(1, 3))
        window = {key: (r.randint(1, 2), r.randint(1, 2)) for key in ("stride", "padding", "dilation")}
        maps, weight = (
            torch.randn(2, 6, r.randint(5, 30), 23),
            torch.randn(groups * r.randint(1, 9), 6 // groups, *kernel),
        )
        sides = torch.conv2d(maps, weight, groups=groups, **window).shape[2:]
        taps = offset_groups * kernel[0] * kernel[1]
        arguments = (maps, 3 * torch.randn(2, 2 * taps, *sides), weight, r.choice([None, torch.randn(len(weight))]))
        window["mask"] = r.choice([None, torch.rand(2, taps, *sides)])
        np.testing.assert_allclose(
            kiln.ops.deform_conv2d(*arguments, **window), torchvision.ops.deform_conv2d(*arguments, **window), atol=1e-4
        )


def test_uniform_temporal_subsample():
    for frames in [*range(1, 130), 300, 1801, 90000]:
        for samples in range(1, 70):
            expected = uniform_temporal_subsample(torch.arange(frames).view(-1, 1, 1, 1), samples).ravel()
            assert np.array_equal(kiln.io.uniform_temporal_indices(frames, samples), expected), (frames, samples)


def saved(picture, ending, **options):
    file = io.BytesIO()
    picture.save(file, ending, **options)
    return file.getvalue()


def test_decodes_each_kind_of_file_as_pillow_does():
    picture = Image.fromarray(np.random.default_rng(8).integers(0, 256, (37, 53, 3), np.uint8))
    kinds = [
        ("RGB", "JPEG"),
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        *((mode, "PNG") for mode in ("RGB", "RGBA", "P", "L", "LA", "1")),
    ]
    for mode, ending in kinds:
        for orientation in (1, 6):
            exif = Image.Exif()
            exif[0x0112] = orientation
            file = saved(picture.convert(mode), ending, exif=exif, progressive=orientation == 6)
            expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB"), int)
            assert np.abs(kiln.io.decode_image(file) - expected).max() <= (2 if mode == "CMYK" else 0), (mode, ending)
    deep = Image.fromarray(np.asarray(picture)[..., 0] * np.uint16(257))
    assert np.array_equal(kiln.io.decode_image(saved(deep, "PNG"))[..., 2], np.asarray(picture)[..., 0])


def test_encodes_as_pillow_does():
    array = np.random.default_rng(9).integers(0, 256, (37, 53, 3), np.uint8)
    assert np.array_equal(Image.open(io.BytesIO(kiln.io.encode_png(array))), array)
    expected = Image.open(io.BytesIO(saved(Image.fromarray(array), "JPEG", quality=80)))
    assert np.array_equal(Image.open(io.BytesIO(kiln.io.encode_jpeg(array, 80))), expected)
