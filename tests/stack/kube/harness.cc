#include "tests/stack/kube/harness.h"

#include <sys/socket.h>

#include "tests/support/free_port.h"
#include "tests/support/socket.h"

namespace edgejobs::kube {

const test::Stack& Cluster() {
  static const test::Stack kStack({.only = "apiserver"});
  return kStack;
}

Access AdminAccess() { return Must(LoadAccess({.kubeconfig = Cluster().Env("KUBECONFIG")})); }

Collection NewConfigMaps() {
  const Json name_space = Json::Object({{"metadata", Json::Object({{"generateName", "test-"}})}});
  const Json created = Must(BlockingClient(AdminAccess()).Send(Create({"v1", "namespaces"}, name_space)));
  return {"v1", "configmaps", created["metadata"]["name"].String()};
}

Json ConfigMap(const std::string& name, const std::string& value, const StringMap& labels) {
  return Json::Object({{"metadata", Json::Object({{"name", name}, {"labels", labels}})},
                       {"data", Json::Object({{"value", value}})}});
}

std::string FakeServer::Reply(int status, std::string_view body, std::string_view headers) {
  return fmt::format("HTTP/1.1 {} Fake\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status,
                     body.size(), headers, body);
}

std::string FakeServer::Stream(std::string_view lines) {
  return fmt::format("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{}\n\r\n",
                     lines.size() + 1, lines);
}

FakeServer::FakeServer(std::vector<std::string> script)
    : port_(test::FreePort()),
      listener_(test::ListenOn(port_)),
      thread_([this, replies = std::move(script)] { Serve(replies); }) {}

FakeServer::~FakeServer() { shutdown(listener_.Get(), SHUT_RDWR); }

Access FakeServer::ClientAccess() const { return {.server = fmt::format("http://127.0.0.1:{}", port_)}; }

std::vector<std::string> FakeServer::Requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void FakeServer::Serve(const std::vector<std::string>& script) {
  std::vector<Descriptor> connections;
  while (Descriptor connection{accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    std::string head;
    for (char byte = 0; !head.ends_with("\r\n\r\n") && recv(connection.Get(), &byte, 1, 0) == 1;)
      head += byte;
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(head);
    }
    if (connections.size() < script.size()) test::SendAll(connection, script[connections.size()]);
    connections.push_back(std::move(connection));
  }
}

}  // namespace edgejobs::kube
