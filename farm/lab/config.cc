#include "farm/lab/config.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/yaml.h"
#include "farm/lab/cron.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "farm/transport/certificates.h"

namespace kiln::farm {
namespace {

constexpr char kFirstConfig[] =
#include "farm/lab/lab.yaml.inc"
    ;

using Setter = std::function<absl::Status(const YAML::Node&)>;

absl::Status ReadMap(const YAML::Node& map,
                     const std::map<std::string, Setter>& setters) {
  KILN_REQUIRE(map.IsMap(), LineOf(map),
               ": expected lines such as \"name: x\"");
  std::vector<std::string> known;
  for (const auto& [key, setter] : setters) known.push_back(key);
  return ReadEntries(map, known,
                     [&](const std::string& key, const YAML::Node& value) {
                       return setters.at(key)(value);
                     });
}

Setter Word(std::function<absl::Status(const std::string&)> set) {
  return [set = std::move(set)](const YAML::Node& node) {
    return node.IsScalar() ? set(node.Scalar()) : Invalid("needs one value");
  };
}

Setter Name(const char* what, std::string& name) {
  return Word([what, &name](const std::string& word) {
    return CheckName(what, name = word);
  });
}

Setter Place(Address& address) {
  return Word([&](const std::string& word) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(address, Address::Parse(word));
    return absl::OkStatus();
  });
}

Setter Time(absl::Duration& time) {
  return Word([&](const std::string& word) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(time, ParseDuration(word));
    KILN_REQUIRE(time >= absl::Milliseconds(50), "must be at least 50ms");
    return absl::OkStatus();
  });
}

Setter Uri(std::string& uri, const char* scheme, const char* other_scheme) {
  return Word([=, &uri](const std::string& word) {
    uri = word;
    return uri.starts_with(scheme) || uri.starts_with(other_scheme)
               ? absl::OkStatus()
               : Invalid("must begin with ", scheme, " or ", other_scheme);
  });
}

absl::Status ReadList(const YAML::Node& node, std::vector<std::string>& words) {
  KILN_REQUIRE(node.IsSequence() || node.IsNull(),
               "must be a list of words, such as [a, b]; no shell reads it");
  for (const YAML::Node& item : node) {
    KILN_REQUIRE(item.IsScalar(), "must list plain values");
    words.push_back(item.Scalar());
  }
  return absl::OkStatus();
}

absl::Status ReadTags(const YAML::Node& node, std::vector<std::string>& tags) {
  if (node.IsScalar()) {
    tags =
        absl::StrSplit(node.Scalar(), absl::ByAnyChar(", "), absl::SkipEmpty());
  } else {
    KILN_RETURN_IF_ERROR(ReadList(node, tags));
  }
  for (const std::string& tag : tags)
    KILN_RETURN_IF_ERROR(CheckName("tag", tag));
  return absl::OkStatus();
}

absl::Status ReadBoards(const YAML::Node& list,
                        std::vector<BoardConfig>& boards) {
  KILN_REQUIRE(
      (list.IsSequence() || list.IsNull()) && list.size() <= kMaxBoards,
      "must list up to ", kMaxBoards,
      " boards, each starting like \"- name: x5-1\"");
  std::set<std::string> taken;
  for (const YAML::Node& node : list) {
    BoardConfig& board = boards.emplace_back();
    const auto address = [&](const std::string& word) {
      if (!word.starts_with("usb:"))
        return Place(board.address)(YAML::Node(word));
      board.usb_serial = absl::StripAsciiWhitespace(word.substr(4));
      return absl::OkStatus();
    };
    KILN_RETURN_IF_ERROR(ReadMap(
        node,
        {{"name", Name("board", board.name)},
         {"address", Word(address)},
         {"tags", [&](const auto& it) { return ReadTags(it, board.tags); }},
         {"exclude_sensors",
          [&](const auto& it) { return ReadList(it, board.excluded_sensors); }},
         {"power_cycle",
          [&](const auto& it) { return ReadList(it, board.power_cycle); }}}));
    KILN_REQUIRE(!board.name.empty() &&
                     (board.address.port != 0 || !board.usb_serial.empty()),
                 LineOf(node),
                 ": a board needs a name, and an address such as 10.0.0.5:7879 "
                 "or usb:SERIAL");
    KILN_REQUIRE(
        taken.insert(board.name).second &&
            taken.insert(board.address.Text() + board.usb_serial).second,
        LineOf(node), ": another board has the name or the address of ",
        board.name);
  }
  return absl::OkStatus();
}

Setter SetText(std::string& text) {
  return Word([&](const std::string& word) {
    text = word;
    return absl::OkStatus();
  });
}

absl::Status ReadSchedules(const YAML::Node& list,
                           std::vector<ScheduleConfig>& schedules) {
  KILN_REQUIRE(
      (list.IsSequence() || list.IsNull()) && list.size() <= kMaxSchedules,
      "must list up to ", kMaxSchedules,
      " schedules, each starting like \"- name: nightly\"");
  std::set<std::string> names;
  for (const YAML::Node& node : list) {
    ScheduleConfig& schedule = schedules.emplace_back();
    const auto set_cron = [&](const std::string& word) {
      return Cron::Parse(schedule.cron = word).status();
    };
    KILN_RETURN_IF_ERROR(
        ReadMap(node, {{"name", Name("schedule", schedule.name)},
                       {"cron", Word(set_cron)},
                       {"model", SetText(schedule.model)},
                       {"config", SetText(schedule.config)},
                       {"baseline", Name("job", schedule.baseline)},
                       {"settle_time", Time(schedule.settle_time)}}));
    KILN_REQUIRE(!schedule.name.empty() && !schedule.cron.empty() &&
                     !schedule.model.empty() && !schedule.config.empty(),
                 LineOf(node),
                 ": a schedule needs `name`, `cron`, `model` and `config`");
    KILN_REQUIRE(names.insert(schedule.name).second, LineOf(node),
                 ": another schedule has the name ", schedule.name);
  }
  return absl::OkStatus();
}

// Reads a positive number and one of `units`, whose names are in lower case.
std::optional<double> ParseQuantity(
    std::string_view text, const std::map<std::string, double>& units) {
  const size_t unit_index =
      std::min(text.find_first_not_of("0123456789. "), text.size());
  const auto unit = units.find(absl::AsciiStrToLower(text.substr(unit_index)));
  double number = 0;
  if (unit == units.end() ||
      !absl::SimpleAtod(text.substr(0, unit_index), &number)) {
    return std::nullopt;
  }
  number *= unit->second;
  return number >= 1 && number < 0x1p62 ? std::optional(number) : std::nullopt;
}

absl::Status ReadRetention(const YAML::Node& node, RetentionConfig& retention) {
  if (node.IsNull()) return absl::OkStatus();
  KILN_REQUIRE(node.IsMap(), "must hold `max_age`, `max_size` or both");
  const auto set_age = [&](const std::string& word) -> absl::Status {
    // Not "m": 6m, meant as months, would remove nearly everything.
    const std::optional<double> seconds =
        ParseQuantity(word, {{"s", 1}, {"h", 3600}, {"d", 86400}});
    KILN_REQUIRE(seconds, "must be in days, hours or seconds, such as 90d");
    retention.max_age = absl::Seconds(*seconds);
    return absl::OkStatus();
  };
  const auto set_size = [&](const std::string& word) -> absl::Status {
    const std::optional<double> bytes = ParseQuantity(word, {{"mb", 1e6},
                                                             {"gb", 1e9},
                                                             {"tb", 1e12},
                                                             {"mib", 0x1p20},
                                                             {"gib", 0x1p30},
                                                             {"tib", 0x1p40}});
    KILN_REQUIRE(bytes, "must be a size such as 500MiB, 50GiB or 2TB");
    retention.max_bytes = static_cast<int64_t>(*bytes);
    return absl::OkStatus();
  };
  return ReadMap(node,
                 {{"max_age", Word(set_age)}, {"max_size", Word(set_size)}});
}

absl::Status ReadLab(std::span<const YAML::Node> documents, LabConfig& lab) {
  if (documents.empty() || documents[0].IsNull()) return absl::OkStatus();
  KILN_REQUIRE(documents.size() == 1, "expected one YAML document");
  const YAML::Node& root = documents[0];
  const Setter version = [](const YAML::Node& node) {
    return node.as<double>(0) == 1
               ? absl::OkStatus()
               : Invalid(
                     "this Kiln reads version 1; a later one needs a newer "
                     "Kiln");
  };
  const Setter count = Word([&](const std::string& word) {
    return absl::SimpleAtoi(word, &lab.quarantine_after) &&
                   lab.quarantine_after > 0
               ? absl::OkStatus()
               : Invalid("must be a whole number of faults, from 1");
  });
  KILN_RETURN_IF_ERROR(ReadMap(
      root, {{"version", version},
             {"name", Name("controller", lab.name)},
             {"listen", Place(lab.listen)},
             {"http", Place(lab.http)},
             {"database", Uri(lab.database, "postgresql://", "postgres://")},
             {"webhook", Uri(lab.webhook, "https://", "http://")},
             {"check_every", Time(lab.check_every)},
             {"silent_after", Time(lab.silent_after)},
             {"give_up_after", Time(lab.give_up_after)},
             {"take_over_after", Time(lab.take_over_after)},
             {"quarantine_after", count},
             {"retention",
              [&](const auto& it) { return ReadRetention(it, lab.retention); }},
             {"schedules",
              [&](const auto& it) { return ReadSchedules(it, lab.schedules); }},
             {"boards",
              [&](const auto& it) { return ReadBoards(it, lab.boards); }}}));
  KILN_REQUIRE(lab.database.empty() || root["name"],
               "a controller that shares a database needs a `name` of its own");
  KILN_REQUIRE(lab.silent_after <= lab.give_up_after,
               "silent_after must not be longer than give_up_after");
  return absl::OkStatus();
}

std::filesystem::path DefaultFolder() {
  const char* lab = std::getenv("KILN_LAB");
  if (lab != nullptr && *lab != '\0') return lab;
  const char* home = std::getenv("HOME");
  return std::filesystem::path(home == nullptr ? "." : home) / ".kiln/lab";
}

}  // namespace

Address GetLocalAddress(Address listen) {
  if (listen.host == "0.0.0.0" || listen.host == "::")
    listen.host = "127.0.0.1";
  return listen;
}

absl::StatusOr<LabConfig> ParseLabConfig(std::string_view text) {
  LabConfig lab;
  KILN_RETURN_IF_ERROR(
      ReadYaml(text, [&](auto documents) { return ReadLab(documents, lab); }));
  return lab;
}

LabFolder::LabFolder(const std::filesystem::path& given)
    : root(given.empty() ? DefaultFolder() : given) {}

absl::StatusOr<LabConfig> LabFolder::ReadConfig() const {
  if (!Exists(config)) return LabConfig();
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(config, 1 << 20));
  return About(config.string(), ParseLabConfig(text));
}

absl::StatusOr<Access> LabFolder::AccessAs(std::string_view holder,
                                           std::string_view peer) const {
  Access access = {.peer = std::string(peer)};
  if (!Exists(certificates)) return access;
  KILN_ASSIGN_OR_RETURN(access.credentials,
                        ReadCredentials(certificates / holder));
  return access;
}

absl::Status LabFolder::MakeConfigPrivate() const {
  namespace fs = std::filesystem;
  constexpr fs::perms kShared = fs::perms::group_all | fs::perms::others_all;
  std::error_code error;
  const fs::file_status status = fs::status(config, error);
  if (error || (status.permissions() & kShared) == fs::perms::none)
    return absl::OkStatus();
  fs::permissions(config, kShared, fs::perm_options::remove, error);
  return absl::ErrnoToStatus(
      error.value(),
      config.string() + ": other users can read it, and chmod 600 failed");
}

absl::StatusOr<std::string> LabFolder::Initialize(
    std::vector<std::string> hosts) const {
  const bool has_certificates = Exists(certificates),
             has_config = Exists(config);
  KILN_REQUIRE(!has_certificates || hosts.empty(), certificates.string(),
               ": exists, so --host cannot apply; remove it first, and then "
               "give every board and user the new ones");
  if (!has_certificates) {
    char own[256] = {};
    gethostname(own, sizeof(own) - 1);
    hosts.insert(hosts.end(), {"localhost", "127.0.0.1"});
    if (CheckName("host", own).ok()) hosts.emplace_back(own);
    KILN_RETURN_IF_ERROR(MakeCertificates(certificates, hosts));
  }
  if (!has_config) KILN_RETURN_IF_ERROR(WriteFile(config, kFirstConfig));
  KILN_RETURN_IF_ERROR(MakeConfigPrivate());
  return absl::StrCat(has_certificates ? "Kept " : "Made ",
                      certificates.string(), has_config ? "\nKept " : "\nMade ",
                      config.string());
}

}  // namespace kiln::farm
