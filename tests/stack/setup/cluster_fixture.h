#pragma once

#include "common/enroll/join_file.h"
#include "tests/stack/setup/plugin.h"
#include "tests/support/must.h"
#include "tests/support/stack.h"

namespace edgejobs::test {

// Runs the plugin against one cluster, broker and bridge that all tests share.
class ClusterTest : public PluginTest {
 protected:
  ClusterTest() { kubeconfig_ = stack_.Env("KUBECONFIG"); }

  static const Stack& Shared() {
    static const Stack stack({.only = "bridge"});
    return stack;
  }

  std::string EnrolledKey(const std::string& node) const {
    return stack_.Get("edgenode", node)["spec"]["publicKey"].String();
  }
  StringMap LabelsOf(const std::string& node) const {
    return stack_.Get("edgenode", node)["metadata"]["labels"].StringMembers();
  }
  static std::string KeyIn(const std::string& path) {
    return Must(ParseJoinDocument(Must(ReadFile(path)))).public_key.ToText();
  }

  const Stack& stack_ = Shared();
};

}  // namespace edgejobs::test
