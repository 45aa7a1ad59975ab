#include "farm/telemetry/sensors.h"

#include <glob.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/thread_pool.h"
#include "base/version.h"
#include "farm/protocol/text.h"
#include "farm/telemetry/profile.h"
#include "runtime/thermal_governor.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

constexpr int kMaxSensors = 256;

// The first line that begins with `key`, less that and any punctuation.
std::string ReadLine(const path& file, std::string_view key = "") {
  const std::string text = ReadKernelFile(file);
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, key)) continue;
    if (!key.empty()) {
      line.remove_prefix(
          std::min(line.size(), line.find_first_not_of(" \t:=\"")));
      absl::ConsumeSuffix(&line, "\"");
    }
    return Printable(absl::StripAsciiWhitespace(line).substr(0, 200));
  }
  return "";
}

std::vector<path> Matches(const path& root, std::string_view pattern) {
  const path literal = absl::StrReplaceAll(
      root.string(),
      {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  glob_t found{};
  glob((literal / path(pattern).relative_path()).c_str(), 0, nullptr, &found);
  std::vector<path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

// As profile.proto says.
std::string Expand(std::string_view text, const path& file) {
  std::string digits = file.filename().string();
  std::erase_if(digits, [](char c) { return !absl::ascii_isdigit(c); });
  const std::string numbered = absl::StrReplaceAll(text, {{"{n}", digits}});
  std::string result;
  bool inside = true;
  for (const std::string_view part :
       absl::StrSplit(numbered, absl::ByAnyChar("{}"))) {
    inside = !inside;
    const std::pair<std::string, std::string> choices =
        absl::StrSplit(part, '|');
    if (!inside) {
      result += part;
    } else if (part == ".") {
      result += file.parent_path().filename().string();
    } else if (part == "*") {
      result += file.filename().string();
    } else {
      const std::string line = ReadLine(file.parent_path() / choices.first);
      result += line.empty() ? choices.second : line;
    }
  }
  return result;
}

std::optional<double> ReadNumber(const path& file, std::string_view after = "",
                                 bool hexadecimal = false) {
  const std::string text = ReadKernelFile(file);
  const size_t found = text.find(after);
  if (found == text.npos) return std::nullopt;
  const char* start = text.c_str() + found + after.size();
  char* end = nullptr;
  const double number = hexadecimal ? std::strtoul(start, &end, 16) & UINT32_MAX
                                    : std::strtod(start, &end);
  return end == start ? std::nullopt : std::optional(number);
}

// Turns the number in a file into a reading, as profile.proto says.
class ProbeReader {
 public:
  ProbeReader(Probe probe, path file)
      : probe_(std::move(probe)),
        file_(std::move(file)),
        factor_file_(file_.parent_path() / Expand(probe_.times(), file_)) {
    if (probe_.counter()) last_count_ = ReadOwnNumber();
    if (probe_.sticky())
      stale_flags_ = static_cast<uint32_t>(ReadOwnNumber().value_or(0));
  }

  std::optional<double> operator()() {
    const std::optional<double> number = ReadOwnNumber();
    if (!number) return std::nullopt;
    if (probe_.mask() != 0) {
      const auto flags = static_cast<uint32_t>(*number);
      // A flag that the kernel has cleared counts when it is set again.
      stale_flags_ &= flags;
      return (flags & probe_.mask() & ~stale_flags_) != 0;
    }
    if (probe_.counter())
      return *number > std::exchange(last_count_, number).value_or(*number);
    if (!probe_.below().empty()) {
      constexpr double kTolerance = 0.05;
      const auto reference = ReadNumber(file_.parent_path() / probe_.below());
      if (!reference) return std::nullopt;
      return *number < (1 - kTolerance) * *reference;
    }
    const auto factor = probe_.times().empty() ? 1 : ReadNumber(factor_file_);
    if (!factor) return std::nullopt;
    const double value =
        *number * *factor * (probe_.scale() == 0 ? 1 : probe_.scale());
    for (const double placeholder : probe_.placeholders()) {
      if (static_cast<float>(value) == static_cast<float>(placeholder))
        return std::nullopt;
    }
    return probe_.has_at_least() ? value >= probe_.at_least() : value;
  }

 private:
  std::optional<double> ReadOwnNumber() const {
    return ReadNumber(file_, probe_.after(), probe_.mask() != 0);
  }

  Probe probe_;
  path file_;
  path factor_file_;
  std::optional<double> last_count_;
  uint32_t stale_flags_ = 0;
};

// A stopped clock reads 0.
bool Believable(Sensor::Kind kind, float value) {
  if (kind == Sensor::TEMPERATURE) return IsBelievableCelsius(value);
  return std::isfinite(value) &&
         (kind == Sensor::CLOCK ? value > 0 : value >= 0);
}

}  // namespace

Sensors::Sensors(const Profile& profile, path root, pid_t runner)
    : root_(std::move(root)) {
  FindFacts(profile);
  if (runner != 0) meter_.emplace(runner);
  const auto add = [this](const char* name, Sensor::Kind kind, auto method) {
    Add(name, kind,
        [this, method] { return meter_ ? (*meter_.*method)() : std::nullopt; });
  };
  add("runner memory", Sensor::RUNNER_MEMORY, &ProcessMeter::ResidentMib);
  add("runner file descriptors", Sensor::FILE_DESCRIPTORS,
      &ProcessMeter::FileDescriptors);
  add("runner cache misses", Sensor::CACHE_MISSES,
      &ProcessMeter::CacheMissMillions);
  add("other cpu load", Sensor::OTHER_CPU_LOAD, &ProcessMeter::OtherCpuPercent);

  std::set<std::string> taken;
  for (const Probe& probe : profile.sensors()) {
    for (const path& file : Matches(root_, probe.file())) {
      const std::string where = Expand(probe.where(), file);
      const auto holds = [&](const std::string& part) {
        return where.contains(part);
      };
      // Sysfs has many paths to one file.
      std::error_code ignored;
      const std::string identity =
          absl::StrCat(canonical(file, ignored).string(), " ", probe.mask(),
                       " ", probe.after(), " ", probe.below(),
                       probe.has_at_least() ? " threshold" : "");
      if ((probe.where().empty() ||
           std::ranges::any_of(probe.contains(), holds)) &&
          taken.size() < kMaxSensors && taken.insert(identity).second) {
        AddFile(probe, file);
      }
    }
  }
}

void Sensors::FindFacts(const Profile& profile) {
  utsname system{};
  uname(&system);
  board_.set_name(Printable(system.nodename));
  auto& facts = *board_.mutable_facts();
  facts["hostname"] = board_.name();
  facts["architecture"] = Printable(system.machine);
  facts["kernel"] = Printable(system.release);
  facts["cpus"] = absl::StrCat(AvailableCpus());
  facts["profile"] = profile.name();
  facts["agent"] = kVersion;
  for (const Fact& fact : profile.facts()) {
    for (const path& file : Matches(root_, fact.file())) {
      const std::string value = ReadLine(file, fact.after());
      if (!value.empty()) facts.try_emplace(fact.name(), value);
    }
  }
}

void Sensors::AddFile(const Probe& probe, const path& file) {
  Sensor& sensor =
      Add(Expand(probe.name(), file), probe.kind(), ProbeReader(probe, file));
  sensor.set_intermittent(probe.intermittent() ||
                          !probe.placeholders().empty());
  if (probe.kind() == Sensor::TEMPERATURE && probe.scale() == 1e-3 &&
      probe.after().empty() && probe.placeholders().empty())
    thermometers_[sensor.name()] = file;
}

Description Sensors::Describe() {
  Description description;
  *description.mutable_board() = board_;
  *description.mutable_readings() = Read(board_);
  return description;
}

std::vector<path> Sensors::GetThermometerFiles(const Board& board) const {
  std::vector<path> files;
  for (const Sensor& sensor : board.sensors()) {
    if (const auto found = thermometers_.find(sensor.name());
        found != thermometers_.end())
      files.push_back(found->second);
  }
  return files;
}

Sensor& Sensors::Add(std::string_view name, Sensor::Kind kind, Reader reader) {
  std::string unique = Printable(name);
  for (int copy = 2; readers_.contains(unique); ++copy) {
    unique = absl::StrCat(Printable(name), " (", copy, ")");
  }
  Sensor& sensor = *board_.add_sensors();
  sensor.set_name(unique);
  sensor.set_kind(kind);
  readers_[unique] = std::move(reader);
  return sensor;
}

Readings Sensors::Read(const Board& board) {
  Readings readings;
  for (int i = 0; i < board.sensors_size(); ++i) {
    const auto reader = readers_.find(board.sensors(i).name());
    if (reader == readers_.end()) continue;
    const std::optional<double> value = reader->second();
    if (value && Believable(board.sensors(i).kind(), *value)) {
      readings[i] = *value;
    }
  }
  return readings;
}

void ReadingTally::Add(const Board& board, const Readings& readings) {
  for (const auto& [index, value] : readings) {
    const int count = ++counts_[index];
    float& kept = kept_.try_emplace(index, value).first->second;
    switch (board.sensors(index).kind()) {
      case Sensor::TEMPERATURE:
      case Sensor::THROTTLE:
      case Sensor::UNDER_VOLTAGE:
        kept = std::max(kept, value);
        break;
      case Sensor::RUNNER_MEMORY:
      case Sensor::AVAILABLE_MEMORY:
      case Sensor::POOL_MEMORY:
      case Sensor::FREE_CMA_MEMORY:
      case Sensor::PROCESS_MEMORY:
      case Sensor::PAGE_CACHE:
      case Sensor::FILE_DESCRIPTORS:
        kept = value;
        break;
      default:
        kept += (value - kept) / count;
    }
  }
}

Readings ReadingTally::Take() {
  counts_.clear();
  return std::exchange(kept_, {});
}

}  // namespace kiln::farm
