#ifndef KILN_VISION_IO_FFMPEG_H_
#define KILN_VISION_IO_FFMPEG_H_

#include <array>
#include <memory>
#include <string>

extern "C" {
#include "libavcodec/avcodec.h"
#include "libavformat/avformat.h"
#include "libavutil/display.h"
#include "libswscale/swscale.h"
}

// Ownership of FFmpeg's objects. Private to this package.
namespace kiln::ffmpeg {

template <typename T, void (*kFree)(T**)>
struct Deleter {
  void operator()(T* object) const { kFree(&object); }
};

template <typename T, void (*kFree)(T**)>
using Owned = std::unique_ptr<T, Deleter<T, kFree>>;

using Codec = Owned<AVCodecContext, avcodec_free_context>;
using Frame = Owned<AVFrame, av_frame_free>;
using Packet = Owned<AVPacket, av_packet_free>;
using Scaler = Owned<SwsContext, sws_free_context>;

inline std::string Describe(int error) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text;
  return av_make_error_string(text.data(), text.size(), error);
}

}  // namespace kiln::ffmpeg

#endif  // KILN_VISION_IO_FFMPEG_H_
