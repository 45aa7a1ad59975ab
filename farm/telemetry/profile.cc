#include "farm/telemetry/profile.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/text_proto.h"

namespace kiln::farm {
namespace {

// The generic one is last.
constexpr const char* kBuiltIn[] = {
#include "farm/telemetry/profiles/jetson.textproto.inc"
    ,
#include "farm/telemetry/profiles/kria.textproto.inc"
    ,
#include "farm/telemetry/profiles/raspberry-pi.textproto.inc"
    ,
#include "farm/telemetry/profiles/rdk-x3.textproto.inc"
    ,
#include "farm/telemetry/profiles/rdk-x5.textproto.inc"
    ,
#include "farm/telemetry/profiles/rk3588.textproto.inc"
    ,
#include "farm/telemetry/profiles/generic.textproto.inc"
};

absl::StatusOr<Profile> Parse(std::string_view text) {
  Profile profile;
  KILN_RETURN_IF_ERROR(ParseTextProto(text, profile));
  KILN_REQUIRE(profile.version() <= 1, "has version ", profile.version(),
               " and this agent reads up to 1; use a newer Kiln");
  KILN_REQUIRE(!profile.name().empty(), "needs a line such as name: \"mine\"");
  for (const Probe& probe : profile.sensors()) {
    KILN_REQUIRE(!probe.name().empty() && !probe.file().empty() &&
                     probe.kind() != Sensor::KIND_UNKNOWN,
                 "each of its sensors needs a name, a kind and a file");
    KILN_REQUIRE(probe.kind() != Sensor::TEMPERATURE || probe.scale() != 0,
                 probe.name(), ": needs a scale; sysfs's degrees take 1e-3");
  }
  return profile;
}

absl::StatusOr<Profile> Pick(const std::string& name,
                             const std::vector<Profile>& known,
                             const std::filesystem::path& root) {
  const std::string machine =
      ReadKernelFile(root / "proc/device-tree/model") +
      ReadKernelFile(root / "proc/device-tree/compatible");
  const auto fits = [&](const std::string& part) {
    return name.empty() && absl::StrContainsIgnoreCase(machine, part);
  };
  std::vector<std::string> names;
  for (const Profile& profile : known) {
    if (profile.name() == name || std::ranges::any_of(profile.machines(), fits))
      return profile;
    names.push_back(profile.name());
  }
  if (name.empty()) return known.back();
  KILN_REQUIRE(Exists(name), "--profile ", name,
               ": is neither a file nor one of ", absl::StrJoin(names, ", "));
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(name, 1 << 20));
  return About(name, Parse(text));
}

}  // namespace

absl::StatusOr<Profile> ChooseProfile(const std::string& name,
                                      const std::filesystem::path& root) {
  std::vector<Profile> known;
  for (const char* text : kBuiltIn) known.push_back(Parse(text).value());
  KILN_ASSIGN_OR_RETURN(Profile profile, Pick(name, known, root));
  if (profile.name() != known.back().name()) {
    profile.mutable_sensors()->MergeFrom(known.back().sensors());
    profile.mutable_facts()->MergeFrom(known.back().facts());
  }
  return profile;
}

std::string ReadKernelFile(const std::filesystem::path& file) {
  const int opened = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (opened < 0) return "";
  std::string text;
  char part[4096];
  for (ssize_t size; text.size() < 64 << 10 &&
                     (size = read(opened, part, sizeof(part))) > 0;) {
    text.append(part, size);
  }
  close(opened);
  std::ranges::replace(text, '\0', '\n');
  return text;
}

}  // namespace kiln::farm
