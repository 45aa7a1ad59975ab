#ifndef KILN_FARM_LAB_CONFIG_H_
#define KILN_FARM_LAB_CONFIG_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "farm/transport/access.h"

namespace kiln::farm {

struct BoardConfig {
  std::string name;
  // One of the two.
  Address address;
  std::string usb_serial;
  std::vector<std::string> tags;
  // A program and its arguments. May be empty.
  std::vector<std::string> power_cycle;
  // The names of sensors that are stuck or unconnected.
  std::vector<std::string> excluded_sensors;
};

// A schedule whose controller compiles the newest model each time it is due.
struct ScheduleConfig {
  std::string name;
  std::string cron;
  // A glob(7) pattern, or a directory of .onnx files. This and `config` are
  // relative to the lab's directory.
  std::string model;
  // A --config file with the other flags of `kiln farm submit`.
  std::string config;
  // As Order.baseline.
  std::string baseline;
  // How long a model must have been unchanged to count as complete.
  absl::Duration settle_time = absl::Minutes(1);
};

// With neither limit, no job expires.
struct RetentionConfig {
  std::optional<absl::Duration> max_age;
  std::optional<int64_t> max_bytes;
};

// One controller's lab.yaml; see docs/lab.md.
struct LabConfig {
  // Among the controllers that share a database.
  std::string name = "main";
  Address listen = {.port = 7878};
  Address http = {.port = 7880};
  // A PostgreSQL URI. Empty means SQLite, in the lab's folder.
  std::string database;
  std::string webhook;
  absl::Duration check_every = absl::Seconds(5);
  absl::Duration silent_after = absl::Minutes(2);
  absl::Duration give_up_after = absl::Minutes(30);
  absl::Duration take_over_after = absl::Seconds(30);
  int quarantine_after = 3;
  std::vector<BoardConfig> boards;
  std::vector<ScheduleConfig> schedules;
  RetentionConfig retention;
};

// Where this machine reaches a server that listens on `listen`.
Address GetLocalAddress(Address listen);

absl::StatusOr<LabConfig> ParseLabConfig(std::string_view text);

// Where a lab's folder keeps things.
struct LabFolder {
  // `given`, or else $KILN_LAB, or else ~/.kiln/lab.
  explicit LabFolder(const std::filesystem::path& given);

  // The defaults, if it has no lab.yaml.
  absl::StatusOr<LabConfig> ReadConfig() const;
  // As "controller", "board" or "user", to reach one whose role is `peer`.
  // Loopback only if the folder has no certificates.
  absl::StatusOr<Access> AccessAs(std::string_view holder,
                                  std::string_view peer) const;
  // Takes away other users' access to lab.yaml, which may hold secrets.
  absl::Status MakeConfigPrivate() const;
  // Makes what it lacks of lab.yaml and the certificates, and says what it did.
  absl::StatusOr<std::string> Initialize(std::vector<std::string> hosts) const;

  std::filesystem::path root;
  std::filesystem::path config = root / "lab.yaml";
  std::filesystem::path certificates = root / "certificates";
  std::filesystem::path database = root / "lab.db";
  std::filesystem::path reports = root / "reports";
};

}  // namespace kiln::farm

#endif  // KILN_FARM_LAB_CONFIG_H_
