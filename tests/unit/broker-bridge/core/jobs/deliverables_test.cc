#include "broker-bridge/core/jobs/deliverables.h"

#include <gmock/gmock.h>

#include "broker-bridge/api/config_spec.h"
#include "common/base/yaml.h"

namespace edgejobs::core {
namespace {

class Deliveries : public testing::Test {
 protected:
  Deliveries() {
    nodes_.Enroll({.name = "edge-1", .key = key_.Public(), .labels = {{"example.io/shop", "north"}}});
    nodes_.Enroll({.name = "edge-2", .key = key_.Public()});
  }

  protocol::ConfigChange Need(std::string_view yaml) {
    protocol::ConfigChange change = api::ReadConfigSpec(ParseYaml(yaml).value()).value();
    deliverables_.Need("job", change);
    return change;
  }
  void PutSecret(const std::string& name, StringMap data) {
    for (auto& [key, value] : data) value = ToBase64(value);
    const Json object = Json::Object({{"metadata", Json::Object({{"name", name}})}, {"data", data}});
    deliverables_.OnUpdate(secrets_, name, {SecretUpdate::Type::kChanged, object});
    deliverables_.OnUpdate(secrets_, "", {SecretUpdate::Type::kListed});
  }

  const PrivateKey key_ = PrivateKey::Generate();
  const DeliverableKind secrets_{true, "default"};
  const std::vector<std::string> namespaces_{"default"};
  Effects effects_;
  NodeCache nodes_;
  Deliverables deliverables_{effects_, namespaces_, nodes_};
};

TEST_F(Deliveries, AreChosenByNameAndLabelAndNameWhatIsMissing) {
  const auto change = Need(R"(
fieldsFrom: {id: {nodeName: true}, word: {secret: {name: default/words, key: "{label:example.io/shop}"}}}
filesFrom: {cert: {secret: {name: "default/tls-{node}", key: tls.crt}}})");
  EXPECT_EQ(deliverables_.CheckRead(change).error().kind, ErrorKind::kUnavailable);
  PutSecret("words", {{"south", "x"}});
  EXPECT_EQ(deliverables_.For(change, "edge-1").failure,
            R"(no value for "word": the Secret default/words has no key north)");
  PutSecret("words", {{"north", "hunter2"}});
  EXPECT_THAT(deliverables_.For(change, "edge-1").failure,
              testing::HasSubstr("default/tls-edge-1 does not exist, or lacks the label"));
  PutSecret("tls-edge-1", {{"tls.crt", "\xff"}});
  const protocol::Delivery delivery = deliverables_.For(change, "edge-1");
  EXPECT_EQ(delivery.fields, (StringMap{{"id", "edge-1"}, {"word", "hunter2"}}));
  EXPECT_EQ(delivery.files, (StringMap{{"cert", "\xff"}}));
  EXPECT_THAT(deliverables_.For(change, "edge-2").failure,
              testing::HasSubstr("the node has no label example.io/shop"));

  deliverables_.Need("job", {});
  ASSERT_EQ(effects_.size(), 2);
  EXPECT_EQ(std::get<UnwatchDeliverables>(effects_.back()).kind, secrets_);
}

TEST_F(Deliveries, RefuseTheFleetsKeysOtherNamespacesAndWhatDoesNotFit) {
  const auto failure_with = [&](const std::string& name, const StringMap& data) {
    const auto change =
        Need(fmt::format("fieldsFrom: {{a: {{secret: {{name: default/{}, key: k}}}}}}", name));
    PutSecret(name, data);
    return deliverables_.For(change, "edge-1").failure;
  };
  EXPECT_THAT(failure_with("edgejobs-fleet", {{"k", "v"}}), testing::HasSubstr("never delivered"));
  EXPECT_THAT(failure_with("copy", {{"k", "v"}, {"signing-keys.yaml", "v"}}),
              testing::HasSubstr("never delivered"));
  EXPECT_THAT(failure_with("binary", {{"k", "\xff"}}), testing::HasSubstr("not UTF-8"));
  EXPECT_THAT(failure_with("large", {{"k", std::string(9000, 'v')}}), testing::HasSubstr("limit of 8 KiB"));
  EXPECT_EQ(
      deliverables_.CheckRead(Need("fieldsFrom: {a: {secret: {name: kube-system/x, key: k}}}")).error().kind,
      ErrorKind::kDenied);
}

TEST_F(Deliveries, HaveAStampThatFollowsOnlyWhatIsUsedAndNeedsTheKey) {
  const auto change = Need(R"(filesFrom: {cert: {secret: {name: "default/tls-{node}", key: tls.crt}}})");
  PutSecret("tls-edge-1", {{"tls.crt", "one"}});
  deliverables_.SetKey(key_);
  const std::string stamp = deliverables_.Stamp(change);
  const std::string own = deliverables_.StampFor(change, "edge-1");
  PutSecret("other", {{"tls.crt", "two"}});
  PutSecret("tls-edge-1", {{"tls.crt", "one"}, {"note", "new"}});
  EXPECT_EQ(deliverables_.Stamp(change), stamp);
  PutSecret("tls-edge-2", {{"tls.crt", "two"}});
  EXPECT_NE(deliverables_.Stamp(change), stamp);
  EXPECT_EQ(deliverables_.StampFor(change, "edge-1"), own);
  PutSecret("tls-edge-1", {{"tls.crt", "two"}});
  const std::string later = deliverables_.Stamp(change);
  const std::string own_later = deliverables_.StampFor(change, "edge-1");
  EXPECT_NE(own_later, own);
  deliverables_.SetKey(PrivateKey::Generate());
  EXPECT_NE(deliverables_.Stamp(change), later);
  EXPECT_NE(deliverables_.StampFor(change, "edge-1"), own_later);
}

TEST(ConfigSpec, NamesWhatIsWrong) {
  const StringMap causes{
      {"fieldsFrom: {a: {label: x, nodeName: true}}", "exactly one of"},
      {"filesFrom: {a: {label: x}}", "exactly one of secret and configMap"},
      {"fieldsFrom: {a: {secret: {name: x, key: k}}}", "namespace/name"},
      {"fieldsFrom: {a: {secret: {name: '{node}/x', key: k}}}", "no braces in the namespace"},
      {"fieldsFrom: {a: {secret: {name: a/x, key: '{shop}'}}}", "only {node} and {label:KEY}"},
      {"{values: {a: 1}, removeFields: [a]}", "in both values and removeFields"}};
  for (const auto& [yaml, cause] : causes)
    EXPECT_THAT(api::ReadConfigSpec(ParseYaml(yaml).value()).error().message, testing::HasSubstr(cause));
}

}  // namespace
}  // namespace edgejobs::core
