#pragma once

#include <gmock/gmock.h>

#include <mutex>
#include <thread>

#include "broker-bridge/kube/client.h"
#include "tests/support/must.h"
#include "tests/support/run_until.h"
#include "tests/support/stack.h"

namespace edgejobs::kube {

using test::Must;
using test::RunUntil;
using testing::ElementsAre;
using testing::HasSubstr;

// One API server for all tests, started on first use.
const test::Stack& Cluster();
Access AdminAccess();
// The ConfigMaps of a new namespace.
Collection NewConfigMaps();
Json ConfigMap(const std::string& name, const std::string& value = "", const StringMap& labels = {});

template <typename T>
testing::AssertionResult FailsWith(const Result<T>& result, ErrorKind kind, std::string_view words) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  if (result.error().kind == kind && result.error().message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << static_cast<int>(result.error().kind) << ": "
                                     << result.error().message;
}

// Forces what a real server does only by chance. It gives each connection the next reply of its script, and
// keeps it open and silent afterwards, so a reply without a length is a stream that stalls.
class FakeServer {
 public:
  static std::string Reply(int status, std::string_view body, std::string_view headers = "");
  static std::string Stream(std::string_view lines);

  explicit FakeServer(std::vector<std::string> script);
  ~FakeServer();

  Access ClientAccess() const;
  // The request line and headers of each request so far.
  std::vector<std::string> Requests() const;

 private:
  void Serve(const std::vector<std::string>& script);

  int port_;
  Descriptor listener_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;  // Guarded by mutex_.
  std::jthread thread_;
};

}  // namespace edgejobs::kube
