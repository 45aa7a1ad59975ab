#ifndef KILN_FARM_TRANSPORT_ACCESS_H_
#define KILN_FARM_TRANSPORT_ACCESS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Who may talk to whom.
namespace kiln::farm {

struct Address {
  // Reads "HOST:PORT" or "[IPV6]:PORT". Port 0 is any free one.
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool IsLoopback() const;
  std::string Text() const;

  std::string host = "127.0.0.1";
  int port = 0;
};

// A certificate names its holder's role, not its address. Users may call
// controllers, and controllers may call boards.
inline constexpr char kUserRole[] = "kiln-user";
inline constexpr char kControllerRole[] = "kiln-controller";
inline constexpr char kBoardRole[] = "kiln-board";

// The files of one role's folder, in PEM.
inline constexpr char kAuthorityFile[] = "authority.pem";
inline constexpr char kCertificateFile[] = "certificate.pem";
inline constexpr char kKeyFile[] = "key.pem";

struct Credentials {
  std::filesystem::path folder;
  std::string authority;
  std::string certificate;
  std::string key;
};

absl::StatusOr<Credentials> ReadCredentials(
    const std::filesystem::path& folder);

struct Access {
  // With these, mutual TLS. Without, loopback only.
  std::optional<Credentials> credentials;
  // The role that the other end's certificate must have.
  std::string peer;
  // A secret that every call must carry, if not empty.
  std::string token;
};

// Refuses any address but loopback unless there are credentials.
absl::Status CheckReach(const Address& address, const Access& access);

// That many random bytes, in hexadecimal.
std::string RandomHex(int bytes);

}  // namespace kiln::farm

#endif  // KILN_FARM_TRANSPORT_ACCESS_H_
