#include "broker-bridge/registry/question.h"

#include <algorithm>

#include "common/base/text.h"

namespace edgejobs::registry {
namespace {

bool NamesItsRegistry(std::string_view image, const ImageName& parsed) {
  return image.starts_with(parsed.registry + "/") || image.starts_with("index.docker.io/");
}

}  // namespace

Result<std::vector<Question>> QuestionsFor(const std::vector<std::string>& images,
                                           const protocol::RegistryCredentials& logins) {
  std::vector<Question> questions;
  for (size_t place = 0; place < images.size(); ++place) {
    const Result<ImageName> name = ParseImage(images[place]);
    if (!name) return name.error().In(images[place]);
    Question& question = questions.emplace_back(Question{*name});
    for (const protocol::RegistryCredential& login : logins) {
      if (std::ranges::count(login.images, place) > 0) question.logins.push_back(login);
    }
  }
  return questions;
}

Result<std::vector<Question>> QuestionsAt(std::string_view host, const std::string& token,
                                          const std::vector<std::string>& images) {
  if (images.empty()) return Invalid("registryAPI needs the job to name its image");
  for (const std::string_view scheme : {"https://", "http://"}) {
    if (host.starts_with(scheme)) host.remove_prefix(scheme.size());
  }
  if (host.ends_with('/')) host.remove_suffix(1);

  std::vector<Question> questions;
  for (std::string_view image : images) {
    const Result<ImageName> own = ParseImage(image);
    if (!own) return own.error().In(image);
    if (NamesItsRegistry(image, *own)) image.remove_prefix(image.find('/') + 1);
    const std::string moved = fmt::format("{}/{}", host, image);
    const Result<ImageName> name = ParseImage(moved);
    // A bare word would read as a user of Docker Hub, and send the token there.
    if (!name || !NamesItsRegistry(moved, *name)) {
      return Invalid(
          "registryAPI.host is not a registry; write it like registry.example.com or registry:5000");
    }
    questions.push_back({*name, {{.registry_token = std::string(Trim(token))}}});
  }
  return questions;
}

}  // namespace edgejobs::registry
