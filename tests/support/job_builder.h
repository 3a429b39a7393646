#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/json.h"
#include "common/base/text.h"

namespace edgejobs::test {

// What the manifests of all kinds share. `Job` is the derived class, which each setter returns.
template <typename Job>
class JobBuilder {
 public:
  Job& On(const std::vector<std::string>& nodes) { return With("nodeNames", nodes); }
  // Sets a field of spec, or for a pre-pull one of spec.imagePrePullTemplate.
  Job& With(std::string_view key, Json value) {
    fields_.Set(key, std::move(value));
    return static_cast<Job&>(*this);
  }
  // Sets a field of spec.rollout.
  Job& WithRollout(std::string_view key, Json value) {
    rollout_.Set(key, std::move(value));
    return static_cast<Job&>(*this);
  }
  // Sets a field of spec.transfer.
  Job& WithTransfer(std::string_view key, Json value) {
    transfer_.Set(key, std::move(value));
    return static_cast<Job&>(*this);
  }
  // In place of v1alpha2.
  Job& AsVersion(std::string version) {
    version_ = std::move(version);
    return static_cast<Job&>(*this);
  }

  const std::string& Name() const { return name_; }
  // "plural/name", which kubectl and the functions of jobs.h take.
  std::string Ref() const { return ToLower(kind_) + "s/" + name_; }
  std::string Manifest() const {
    Json spec = kind_ == "ImagePrePullJob" ? Json::Object({{"imagePrePullTemplate", fields_}}) : fields_;
    return Json::Object({{"apiVersion", "operations.kubeedge.io/" + version_},
                         {"kind", kind_},
                         {"metadata", Json::Object({{"name", name_}})},
                         {"spec", spec.SetIfAny("rollout", rollout_).SetIfAny("transfer", transfer_)}})
        .Dump();
  }

 protected:
  JobBuilder(std::string kind, std::string name) : kind_(std::move(kind)), name_(std::move(name)) {}

 private:
  std::string kind_;
  std::string name_;
  std::string version_ = "v1alpha2";
  Json fields_;
  Json rollout_;
  Json transfer_;
};

}  // namespace edgejobs::test
