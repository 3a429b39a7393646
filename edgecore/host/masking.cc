#include "edgecore/host/masking.h"

#include <algorithm>
#include <functional>

namespace edgejobs::edgecore {

std::string Mask(std::string text, std::vector<std::string> secrets) {
  std::erase(secrets, "");
  // The longest goes first, since it may contain another.
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  for (const std::string& secret : secrets) {
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

}  // namespace edgejobs::edgecore
