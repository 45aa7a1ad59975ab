#include "farm/transport/usb_gadget.h"

#include <fcntl.h>
#include <linux/usb/functionfs.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/status.h"

namespace kiln::farm {
namespace {

template <typename T>
void Append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// One interface with a bulk endpoint each way, at full, high and super speed.
std::string Descriptors() {
  std::string body;
  for (const uint32_t count : {3, 3, 5}) Append(body, count);
  for (const uint16_t packet : {64, 512, 1024}) {
    Append(body, usb_interface_descriptor{.bLength = USB_DT_INTERFACE_SIZE,
                                          .bDescriptorType = USB_DT_INTERFACE,
                                          .bNumEndpoints = 2,
                                          .bInterfaceClass = kUsbClass,
                                          .bInterfaceSubClass = kUsbSubclass,
                                          .bInterfaceProtocol = kUsbProtocol});
    for (const uint8_t address : {1 | USB_DIR_IN, 2 | USB_DIR_OUT}) {
      Append(body, usb_endpoint_descriptor_no_audio{
                       .bLength = USB_DT_ENDPOINT_SIZE,
                       .bDescriptorType = USB_DT_ENDPOINT,
                       .bEndpointAddress = address,
                       .bmAttributes = USB_ENDPOINT_XFER_BULK,
                       .wMaxPacketSize = packet});
      if (packet < 1024) continue;
      Append(body, usb_ss_ep_comp_descriptor{
                       .bLength = USB_DT_SS_EP_COMP_SIZE,
                       .bDescriptorType = USB_DT_SS_ENDPOINT_COMP});
    }
  }
  std::string all;
  Append(all, usb_functionfs_descs_head_v2{
                  .magic = FUNCTIONFS_DESCRIPTORS_MAGIC_V2,
                  .length = static_cast<uint32_t>(
                      sizeof(usb_functionfs_descs_head_v2) + body.size()),
                  .flags = FUNCTIONFS_HAS_FS_DESC | FUNCTIONFS_HAS_HS_DESC |
                           FUNCTIONFS_HAS_SS_DESC});
  return all + body;
}

std::string NoStrings() {
  std::string bytes;
  Append(bytes, usb_functionfs_strings_head{
                    .magic = FUNCTIONFS_STRINGS_MAGIC,
                    .length = sizeof(usb_functionfs_strings_head)});
  return bytes;
}

class Gadget : public Pipe {
 public:
  ~Gadget() override {
    for (const int file : {to_host_, from_host_, control_}) close(file);
  }

  absl::Status Open(const std::filesystem::path& mount) {
    const auto endpoint = [&](const char* name) {
      return open((mount / name).c_str(), O_RDWR | O_CLOEXEC);
    };
    control_ = endpoint("ep0");
    // The other endpoints appear once it has been told of them.
    if (control_ >= 0 && Send(control_, Descriptors()).ok() &&
        Send(control_, NoStrings()).ok()) {
      to_host_ = endpoint("ep1");
      from_host_ = endpoint("ep2");
    }
    if (to_host_ >= 0 && from_host_ >= 0) return absl::OkStatus();
    return absl::ErrnoToStatus(
        errno, mount.string() +
                   ": is not a free FunctionFS; run `kiln-usb-gadget make`");
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const ssize_t size = read(from_host_, buffer.data(), buffer.size());
    if (size < 0) return absl::ErrnoToStatus(errno, "reading from USB");
    return size;
  }

  absl::Status Write(std::string_view transfer) override {
    return Send(to_host_, transfer);
  }

 private:
  static absl::Status Send(int file, std::string_view bytes) {
    if (write(file, bytes.data(), bytes.size()) == std::ssize(bytes)) {
      return absl::OkStatus();
    }
    return absl::UnavailableError("cannot write to USB");
  }

  int control_ = -1;
  int to_host_ = -1;
  int from_host_ = -1;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Pipe>> OpenGadget(
    const std::filesystem::path& mount) {
  auto gadget = std::make_unique<Gadget>();
  KILN_RETURN_IF_ERROR(gadget->Open(mount));
  return gadget;
}

}  // namespace kiln::farm
