#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/base/yaml.h"

namespace edgejobs::pull {

// The agent's `signedImages`: which repositories' images need a signature, and by whom.
class SignedImages {
 public:
  // Reads the keys' files too.
  Result<> Read(const YamlNode& list);

  // The keys, in PEM, of which one must have signed the image. None if it needs no signature. With any rule,
  // it refuses a name that it cannot read, since containerd might read it as one that a rule covers.
  Result<std::vector<std::string>> KeysFor(std::string_view image) const;

 private:
  struct Rule {
    std::vector<std::string> patterns;
    std::vector<std::string> keys;
  };

  std::vector<Rule> rules_;
};

}  // namespace edgejobs::pull
