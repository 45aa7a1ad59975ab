#include "farm/server/webhook.h"

#include <curl/curl.h>

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/folder.h"

namespace kiln::farm {

TrustStore FindTrustStore(const std::filesystem::path& root) {
  TrustStore store;
  for (const char* bundle : {
           // Debian, Ubuntu, Arch, Gentoo and Alpine.
           "etc/ssl/certs/ca-certificates.crt",
           // RHEL and Fedora, and then their older releases.
           "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
           "etc/pki/tls/certs/ca-bundle.crt",
           // SUSE.
           "etc/ssl/ca-bundle.pem",
           "etc/ssl/cert.pem",
       }) {
    if (store.file.empty() && Exists(root / bundle)) store.file = root / bundle;
  }
  if (IsFolder(root / "etc/ssl/certs"))
    store.directory = root / "etc/ssl/certs";
  if (const char* file = std::getenv("SSL_CERT_FILE")) store.file = file;
  if (const char* directory = std::getenv("SSL_CERT_DIR"))
    store.directory = directory;
  return store;
}

absl::Status PostJson(const std::string& url, const std::string& json,
                      const std::stop_token& stop) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> call(
      curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"),
      curl_slist_free_all);
  const curl_write_callback discard = [](char*, size_t, size_t count, void*) {
    return count;
  };
  curl_easy_setopt(call.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(call.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  // The library's own list is in the build's prefix, which a package lacks.
  const TrustStore trust = FindTrustStore("/");
  curl_easy_setopt(call.get(), CURLOPT_CAINFO,
                   trust.file.empty() ? nullptr : trust.file.c_str());
  curl_easy_setopt(call.get(), CURLOPT_CAPATH,
                   trust.directory.empty() ? nullptr : trust.directory.c_str());
  const curl_xferinfo_callback abort_if_stopped =
      [](void* token, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        return static_cast<std::stop_token*>(token)->stop_requested() ? 1 : 0;
      };
  curl_easy_setopt(call.get(), CURLOPT_XFERINFOFUNCTION, abort_if_stopped);
  curl_easy_setopt(call.get(), CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(call.get(), CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(call.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(call.get(), CURLOPT_POSTFIELDS, json.c_str());
  curl_easy_setopt(call.get(), CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(call.get(), CURLOPT_TIMEOUT, 15L);
  curl_easy_setopt(call.get(), CURLOPT_NOSIGNAL, 1L);
  const CURLcode result = curl_easy_perform(call.get());
  int64_t answer = 0;
  curl_easy_getinfo(call.get(), CURLINFO_RESPONSE_CODE, &answer);
  if (result == CURLE_OK && answer / 100 == 2) return absl::OkStatus();
  return absl::UnavailableError("the webhook failed: " +
                                (result == CURLE_OK
                                     ? absl::StrCat("HTTP status ", answer)
                                     : curl_easy_strerror(result)));
}

}  // namespace kiln::farm
