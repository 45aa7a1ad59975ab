#ifndef KILN_VISION_TRANSFORMS_LOOPS_H_
#define KILN_VISION_TRANSFORMS_LOOPS_H_

#include <array>
#include <cstdint>

// The inner loops of transforms: plain loops, which the compiler vectorizes for
// each instruction set. Their mix of float and double is Pillow's, and decides
// the last bit.
namespace kiln::transforms::loops {

// out = base + factor * (in - base), rounded and clamped.
void BlendWithLevel(const uint8_t* in, int base, float factor, int64_t bytes,
                    uint8_t* out);
void BlendWithGray(const uint8_t* pixels, const uint8_t* gray, float factor,
                   int64_t count, uint8_t* out);
// The base is the 3x3 smoothing of `in`, whose neighbours are `step` and
// `stride` bytes away.
void BlendWithSmooth(const uint8_t* in, int64_t step, int64_t stride,
                     float factor, int64_t bytes, uint8_t* out);

// Keeps the bits of `mask`, and inverts the bytes that reach `threshold`.
void MaskAndInvert(const uint8_t* in, uint8_t mask, int threshold,
                   int64_t bytes, uint8_t* out);

// Through 8-bit HSV, whose hue has a period of 256.
void ShiftHue(const uint8_t* pixels, bool bgr, int shift, int64_t count,
              uint8_t* out);

int64_t Sum(const uint8_t* in, int64_t bytes);

// Widens lows[i] and highs[i] to take in in[i].
void Bound(const uint8_t* in, int64_t bytes, uint8_t* lows, uint8_t* highs);

// One table for grey, or three.
void LookUp(const uint8_t* pixels, int channels,
            const std::array<uint8_t, 256>* tables, int64_t count,
            uint8_t* out);

// Between three interleaved channels and planes.
void SplitChannels(const uint8_t* pixels, int64_t count, int64_t plane_stride,
                   uint8_t* planes);
void MergeChannels(const uint8_t* planes, int64_t count, int64_t plane_stride,
                   uint8_t* pixels);

// From 0..1, truncated and clamped.
void ToBytes(const float* in, int64_t count, uint8_t* out);
void Standardize(const float* in, float mean, float std, int64_t count,
                 float* out);

}  // namespace kiln::transforms::loops

#endif  // KILN_VISION_TRANSFORMS_LOOPS_H_
