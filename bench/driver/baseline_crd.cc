#include "bench/driver/baseline_crd.h"

#include "tests/support/must.h"

namespace edgejobs::bench {
namespace {

// An empty object keeps all that is under a field.
constexpr std::string_view kKubeEdgeFields = R"({
  "apiVersion": {}, "kind": {}, "metadata": {},
  "spec": {"imagePrePullTemplate": {
    "checkItems": {}, "concurrency": {}, "failureTolerate": {}, "imageSecrets": {}, "images": {},
    "labelSelector": {}, "nodeNames": {}, "retryTimes": {}, "timeoutSeconds": {}}},
  "status": {
    "action": {}, "event": {}, "phase": {}, "reason": {}, "state": {}, "status": {}, "time": {},
    "nodeStatus": {
      "nodeName": {}, "phase": {}, "reason": {},
      "actionFlow": {"action": {}, "reason": {}, "status": {}, "time": {}},
      "imageStatus": {"image": {}, "reason": {}, "status": {}}}}})";

Json Pruned(JsonView schema, JsonView fields) {
  Json pruned(schema);
  if (fields.Members().empty()) return pruned;
  if (schema["items"].Exists()) return pruned.Set("items", Pruned(schema["items"], fields));
  Json properties;
  for (const auto& [name, inner] : fields.Members()) {
    if (!schema["properties"][name].Exists())
      throw std::runtime_error("our CRD lacks KubeEdge's field " + name);
    properties.Set(name, Pruned(schema["properties"][name], inner));
  }
  return pruned.Set("properties", properties);
}

}  // namespace

void InstallBaselineCrd(Cluster& api) {
  const auto is_served = [&] { return api.Client().SendAndWait(kube::List(BaselineJobs())).has_value(); };
  if (is_served()) return;
  const kube::Collection crds{"apiextensions.k8s.io/v1", "customresourcedefinitions"};
  const auto group_of = [](const kube::Collection& kind) {
    return kind.api_version.substr(0, kind.api_version.find('/'));
  };
  const auto name_of = [&](const kube::Collection& kind) { return kind.plural + "." + group_of(kind); };

  const Json ours = api.Send(kube::Get(crds, name_of(Jobs())));
  Json version(ours["spec"]["versions"].At(0));
  const Json schema = Pruned(version["schema"]["openAPIV3Schema"], test::Must(Json::Parse(kKubeEdgeFields)));
  version.Set("schema", Json::Object({{"openAPIV3Schema", schema}})).Erase("additionalPrinterColumns");
  const Json spec =
      Json::Object({{"group", group_of(BaselineJobs())},
                    {"scope", "Cluster"},
                    {"names", Json::Object({{"kind", kBaselineKind}, {"plural", BaselineJobs().plural}})},
                    {"versions", Json::Array({version})}});
  api.Send(kube::Create(crds, Json::Object({{"apiVersion", crds.api_version},
                                            {"kind", "CustomResourceDefinition"},
                                            {"metadata", Json::Object({{"name", name_of(BaselineJobs())}})},
                                            {"spec", spec}})));
  api.Await("the baseline's CRD", is_served);
}

}  // namespace edgejobs::bench
