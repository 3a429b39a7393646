#include <sys/socket.h>
#include <sys/un.h>

#include "common/protocol/codec.h"
#include "edgecore/containerd/grpc.h"
#include "edgecore/journal/journal.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

using std::string_literals::operator""s;

const PrivateKey& Key() {
  static const PrivateKey key = PrivateKey::FromText(ToBase64(std::string(32, 'k'))).value();
  return key;
}

const protocol::Message kPing{"edge-1", protocol::Ping{"n1"}};

bool CheckEnvelope(std::string_view input) {
  const protocol::Topics topics;
  const auto message = protocol::Decode(topics, topics.Of(kPing), input, std::array{Key().Public()});
  Require(!message || *message == kPing, "only what was signed is accepted");
  return message.has_value();
}

// What a sender that holds the key can say.
bool CheckBody(std::string_view input) {
  const auto body = Json::Parse(input, protocol::kMessageDepthMax);
  if (!body) return false;
  const auto message = protocol::ReadBody(*body);
  if (!message) return false;
  const protocol::Topics topics;
  const std::string topic = topics.Of(*message);
  Require(topic.find_first_of("+#") == std::string::npos, "a topic has no wildcard");
  Require(topics.NodeOf(topic) == protocol::WireName(message->node), "a topic belongs to its node");
  const std::string payload = protocol::Encode(*message, Key());
  const auto decoded = protocol::Decode(topics, topic, payload, std::array{Key().Public()});
  Require(decoded && protocol::Encode(*decoded, Key()) == payload, "a message comes back as it was sent");
  return true;
}

bool CheckJournalEntry(std::string_view input) {
  const auto entry = journal::ReadEntry(input);
  if (!entry) return false;
  const std::string text = journal::WriteEntry(*entry);
  const auto again = journal::ReadEntry(text);
  Require(again && journal::WriteEntry(*again) == text, "an entry comes back as it was stored");
  return true;
}

std::string BigEndian(size_t number, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

// A successful HTTP/2 response on stream 1.
std::string Http2Response(std::string_view data) {
  const auto frame = [](char type, char flags, size_t stream, std::string_view payload) {
    return BigEndian(payload.size(), 3) + type + flags + BigEndian(stream, 4) + std::string(payload);
  };
  constexpr char kData = 0;
  constexpr char kHeaders = 1;
  constexpr char kSettings = 4;
  constexpr char kEndStream = 1;
  constexpr char kEndHeaders = 4;
  return frame(kSettings, 0, 0, "") + frame(kHeaders, kEndHeaders, 1, "\x88") + frame(kData, 0, 1, data) +
         frame(kHeaders, kEndHeaders | kEndStream, 1, "\0\vgrpc-status\0010"s);
}

containerd::GrpcReply ReplyTo(const std::string& response) {
  static const test::TempDir folder;
  static const Descriptor listener = [] {
    sockaddr_un address{.sun_family = AF_UNIX};
    folder.Path("s").copy(address.sun_path, sizeof address.sun_path - 1);
    Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    Require(bind(made.Get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
                listen(made.Get(), 1) == 0,
            "the server listens");
    return made;
  }();
  containerd::GrpcCall call({.socket = folder.Path("s"), .method = "a/b"});
  Require(!call.Advance(), "a call waits for its reply");
  const Descriptor server(accept4(listener.Get(), nullptr, nullptr, SOCK_CLOEXEC));
  Require(send(server.Get(), response.data(), response.size(), MSG_NOSIGNAL) > 0, "the server answers");
  const auto reply = call.Advance();
  Require(reply.has_value(), "a whole response ends the call");
  return reply.value_or(containerd::GrpcReply());
}

bool CheckGrpcFraming(std::string_view input) {
  constexpr size_t kHttp2FrameBytesMax = 16384;
  input = input.substr(0, kHttp2FrameBytesMax);
  const containerd::GrpcReply reply = ReplyTo(Http2Response(input));
  const bool framed = input.size() >= 5 && input.starts_with(BigEndian(input.size() - 5, 5));
  Require((reply.status == containerd::GrpcReply::kOk) == framed, "exactly one whole message is a success");
  Require(!framed || reply.message == input.substr(5), "the message arrives as it was sent");
  return framed;
}

}  // namespace

std::vector<Target> MessageTargets() {
  const std::string run = R"("node":"edge-1","kind":"ImagePrePullJob","job":"a.b","uid":"u1","run":1,)";
  const std::string progress =
      R"("attempt":"a1","reason":"why","actionFlow":[{"action":"Check","status":"True",)"
      R"("time":"2026-03-01T12:00:00Z"}],"imageStatus":[{"image":"a","status":"False","reason":"no","bytes":5}])";
  const std::string spec =
      R"("spec":{"images":["a","b:v1"],"retryTimes":2,"updateFields":{"a":"b"}},"credentials":"YQ==",)";
  const std::string show_inventory =
      R"({"node":"e","type":"showInventory","nonce":"n","probes":[{"id":"p","images":["a"],"updateFields":{"a":"b"}}],)"
      R"("plans":[{"name":"p","epoch":1,"revision":2,"id":"r"}]})";
  const std::string inventory =
      R"({"node":"e","type":"inventory","nonce":"n","inventoryHash":"h","inventory":{"hash":"h","targets":[)"
      R"({"name":"t","version":"v1","healthy":true}],"images":[{"name":"a","digest":"d"}],"disk":{"imagesPercent":5}}})";
  const std::string pong =
      R"({"node":"e","type":"pong","nonce":"n","online":true,"connection":"c","version":"v1",)"
      R"("architecture":"arm","intervalSeconds":60,"certificateExpiry":1900000000})";
  const std::string blobs = R"("blobs":["sha256:)" + Sha256Hex("") + R"("])";
  const std::string key = R"("key":")" + Key().Public().ToText() + R"(",)";
  const std::string request =
      R"({"node":"e","type":"transferRequest","nonce":"n","heldSerial":4,"addresses":["192.0.2.1:5"],)"
      R"("downloads":[{)" +
      run + blobs + "}]}";
  const std::string grant = R"({"node":"e","type":"transferGrant","nonce":"n","serial":5,"downloads":[{)" +
                            run + R"("open":true,"rate":4096,"peer":{"name":"p",)" + key +
                            R"("addresses":["[::1]:5"]}}],"tickets":[{)" + key + blobs + "}]}";
  return {
      {"envelope", CheckEnvelope, {protocol::Encode(kPing, Key())}},
      {"message",
       CheckBody,
       {"{" + run + spec + R"("type":"task"})",
        "{" + run + progress +
            R"(,"type":"result","phase":"InProgress","hold":{"before":"Pull","nonce":"n","lapses":1}})",
        "{" + run + R"("type":"release","nonce":"n","confirmed":true})", show_inventory, inventory, pong,
        request, grant}},
      {"journal-entry",
       CheckJournalEntry,
       {"{" + run + spec + progress + R"(,"outcome":"InProgress","starts":1})"}},
      {"grpc-framing", CheckGrpcFraming, {"\0\0\0\0\0"s, "\0\0\0\0\5hello"s}},
  };
}

}  // namespace edgejobs::fuzz
