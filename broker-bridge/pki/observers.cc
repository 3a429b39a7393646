#include "broker-bridge/pki/observers.h"

#include <algorithm>

#include "broker-bridge/pki/mosquitto.h"
#include "common/base/text.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::pki {
namespace {

constexpr int64_t kVersion = 1;

}  // namespace

Result<Observers> ObserversIn(const Files& files) {
  Observers observers;
  const auto bytes = files.find(kObserversFile);
  if (bytes == files.end()) return observers;
  Settings file;
  file.Section("seats", [&](const YamlNode& seats) -> Result<> {
    for (const YamlNode& member : seats.children) {
      const int64_t seat = ParseInteger(member.text).value_or(0);
      if (seat < 1 || seat > kObserverSeats || !IsObjectName(member.key)) {
        return Invalid("line {}: not a name and a number from 1 to {}", member.line, kObserverSeats);
      }
      observers[member.key] = seat;
    }
    return {};
  });
  if (auto read = ReadVersioned(bytes->second, kVersion, file); !read) return read.error().In(kObserversFile);
  return observers;
}

std::string FormatObservers(const Observers& observers) {
  Json seats = Json::Object();
  for (const auto& [name, seat] : observers) seats.Set(name, seat);
  return WriteVersioned("Who has which of the read-only identities _observer-N.", kVersion,
                        Json::Object({{"seats", seats}}));
}

Result<int64_t> FreeSeat(const Observers& observers, const Serials& revoked) {
  for (int64_t seat = 1; seat <= kObserverSeats; ++seat) {
    const auto has_it = [&](const auto& observer) {
      return observer.second == seat && !revoked.contains(SerialOfObserver(observer.first));
    };
    if (std::ranges::none_of(observers, has_it)) return seat;
  }
  return Invalid("a fleet has at most {} observers; {} names them, and `revoke --observer NAME` removes one",
                 kObserverSeats, kObserversFile);
}

}  // namespace edgejobs::pki
