#ifndef KILN_BASE_SHA256_H_
#define KILN_BASE_SHA256_H_

#include <string>
#include <string_view>

namespace kiln {

// The digest in lower-case hexadecimal.
std::string Sha256(std::string_view bytes);

}  // namespace kiln

#endif  // KILN_BASE_SHA256_H_
