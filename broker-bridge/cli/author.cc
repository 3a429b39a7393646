#include "broker-bridge/cli/author.h"

#include "broker-bridge/api/plan.h"

namespace edgejobs::cli {

Json WithAuthor(kube::BlockingClient& client, Json object) {
  const kube::Collection reviews{"authentication.k8s.io/v1", "selfsubjectreviews"};
  const Json review =
      client
          .Send(kube::Create(
              reviews, Json::Object({{"apiVersion", reviews.api_version}, {"kind", "SelfSubjectReview"}})))
          .value_or(Json());
  Json annotations = Json(object["metadata"]["annotations"].StringMembers()).Erase(api::kAuthorAnnotation);
  annotations.SetIfAny(api::kAuthorAnnotation, review["status"]["userInfo"]["username"].String());
  Json metadata = Json(object["metadata"]).Set("annotations", std::move(annotations));
  return object.Set("metadata", std::move(metadata));
}

}  // namespace edgejobs::cli
