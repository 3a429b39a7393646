#pragma once

#include <functional>
#include <map>

#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"
#include "tests/simulation/parts/process.h"

namespace edgejobs::simulation {

struct World;
class Node;

// What edgejobs-transfer does for one life of an agent: it moves each run's one blob from the source that the
// permit names, and gives blobs to the holders of tickets.
class Downloader {
 public:
  Downloader(World& world, Node& node, Process& process, std::function<void(runner::Event)> on_event)
      : world_(world), node_(node), process_(process), on_event_(std::move(on_event)) {}

  void Start(const runner::Start& start, std::function<void()> done);
  void Stop(const runner::RunKey& run);
  void StopAll();
  void Permit(const runner::PermitDownload& permit);

  void Share(const runner::Share& share);
  bool Serves(const std::string& key, const std::string& blob) const;

 private:
  struct Download {
    protocol::RunRef run;
    std::string blob;
    std::function<void()> done;
    int64_t serial = 0;
    protocol::DownloadGrant grant;
    Instant granted_until;
    std::vector<std::string> failed_peers;
    bool is_active = false;
  };

  void Step(const runner::RunKey& key, int64_t serial);
  // Gives false if the peer does not serve it.
  bool AskPeer(const Download& download) const;
  void Tell(const Download& download);

  World& world_;
  Node& node_;
  Process& process_;
  std::function<void(runner::Event)> on_event_;
  std::map<runner::RunKey, Download> downloads_;
  int64_t serials_ = 0;
  std::vector<protocol::Ticket> tickets_;
  Instant shares_until_;
};

}  // namespace edgejobs::simulation
