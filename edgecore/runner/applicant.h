#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/base/random.h"
#include "common/protocol/enrollment.h"

namespace edgejobs::runner {

// A device's side of an enrolment by token, as a state machine that touches no socket, file or clock. It
// keeps nothing that a crash could lose: the bridge knows a repeat by the name and the key.
class Applicant {
 public:
  struct Identity {
    std::string node;
    PrivateKey key;
    std::string tls_key;
    StringMap device;
    std::string token;  // Fingerprints.
    std::string signing_key;
    size_t seats = 1;
  };

  // Connect as this seat, and subscribe to its answers.
  struct Connect {
    protocol::Seat seat;
  };
  struct Disconnect {};
  // What the device waits for has changed.
  struct Waits {
    std::string reason;
  };
  // Keep this join file, and go on as a node. If that fails, it will come again.
  struct Join {
    std::string text;
  };
  // The request is to be signed with the token's key.
  using Effect = std::variant<Connect, protocol::Enroll, Disconnect, Waits, Join>;
  using Effects = std::vector<Effect>;

  Applicant(Identity identity, Random random, Instant now);

  // `link_failure` says why the broker cannot be reached, if that is known.
  [[nodiscard]] Effects OnTick(Instant now, const std::string& link_failure);
  [[nodiscard]] Effects OnConnected(Instant now);
  // Also when an attempt to connect has failed.
  [[nodiscard]] Effects OnDisconnected(Instant now, const std::string& link_failure);
  // Only for one that the bridge has signed.
  [[nodiscard]] Effects OnAnswer(Instant now, const protocol::Enrollment& answer);

  Instant NextWake() const { return wake_; }

 private:
  enum class State { kResting, kConnecting, kAsking, kLingering };

  Effects Ask(Instant now);
  protocol::Enroll Request();
  Effects Rest(Instant now, const std::string& reason);

  const Identity identity_;
  Random random_;
  const Instant began_;
  Instant attempt_began_;
  Instant connected_at_;
  Instant wake_;
  State state_ = State::kResting;
  protocol::Seat seat_;
  std::string nonce_;
  std::string challenge_;
  std::string reason_;
  int unanswered_ = 0;  // Attempts in a row.
};

}  // namespace edgejobs::runner
