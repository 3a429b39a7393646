#include "edgecore/containerd/grpc.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/text.h"
#include "edgecore/containerd/sockets.h"

namespace edgejobs::containerd {
namespace {

// A flag for compression, then the length in four bytes, the highest first.
constexpr size_t kFrameHeaderBytes = 5;
constexpr size_t kResponseBytesMax = size_t{4} << 20;

std::string Frame(std::string_view message) {
  std::string frame(1, '\0');
  for (const int shift : {24, 16, 8, 0}) frame.push_back(static_cast<char>(message.size() >> shift));
  return frame.append(message);
}

std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies both texts, and changes neither.
nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

ssize_t Transferred(ssize_t count) {
  if (count > 0) return count;
  return count < 0 && (errno == EAGAIN || errno == EINTR) ? NGHTTP2_ERR_WOULDBLOCK
                                                          : NGHTTP2_ERR_CALLBACK_FAILURE;
}

class PendingGrpcCall final : public pull::Pending {
 public:
  PendingGrpcCall(EventLoop& loop, const GrpcRequest& request, std::function<void(GrpcReply)> done)
      : call_(request),
        done_(std::move(done)),
        watch_(loop, [this] { Advance(); }),
        timer_(loop, [this] { Advance(); }) {
    timer_.SetAfter(0ms);
  }

 private:
  void Advance() {
    if (std::optional<GrpcReply> reply = call_->Advance()) {
      watch_.Cancel();
      timer_.Cancel();
      call_.reset();
      return std::exchange(done_, nullptr)(*std::move(reply));
    }
    using enum DescriptorWatch::For;
    watch_.Set(call_->Socket(), call_->WantsToWrite() ? kReadingOrWriting : kReading);
    timer_.SetAt(call_->Deadline());
  }

  std::optional<GrpcCall> call_;
  std::function<void(GrpcReply)> done_;
  DescriptorWatch watch_;
  Timer timer_;
};

}  // namespace

struct GrpcCall::Callbacks {
  static GrpcCall& Of(void* self) { return *static_cast<GrpcCall*>(self); }

  static ssize_t Send(nghttp2_session* /*session*/, const uint8_t* bytes, size_t size, int /*flags*/,
                      void* self) {
    return Transferred(send(Of(self).socket_.Get(), bytes, size, MSG_NOSIGNAL));
  }

  static ssize_t Receive(nghttp2_session* /*session*/, uint8_t* bytes, size_t size, int /*flags*/,
                         void* self) {
    return Transferred(recv(Of(self).socket_.Get(), bytes, size, 0));
  }

  static ssize_t TakeRequest(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* bytes, size_t size,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    std::string& unsent = Of(self).unsent_;
    const size_t count = unsent.copy(reinterpret_cast<char*>(bytes), size);
    if (count == 0 && Of(self).sends_stream_) return NGHTTP2_ERR_DEFERRED;
    if (unsent.erase(0, count).empty() && !Of(self).sends_stream_) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  // Trailers come here too.
  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* self) {
    const std::string_view text = TextOf(value, value_size);
    if (TextOf(name, name_size) == "grpc-status") Of(self).status_ = ParseInteger(text);
    if (TextOf(name, name_size) == "grpc-message") Of(self).status_text_ = PercentDecode(text);
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t /*stream*/, const uint8_t* bytes,
                    size_t size, void* self) {
    const std::string& response = Of(self).response_.append(TextOf(bytes, size));
    return response.size() > kResponseBytesMax ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
  }

  static int OnClose(nghttp2_session* /*session*/, int32_t /*stream*/, uint32_t /*error*/, void* self) {
    Of(self).ended_ = true;
    return 0;
  }

  static std::shared_ptr<nghttp2_session> NewSession(GrpcCall& call) {
    nghttp2_session_callbacks* callbacks = nullptr;
    Invariant(nghttp2_session_callbacks_new(&callbacks) == 0, "nghttp2 has memory for a call");
    nghttp2_session_callbacks_set_send_callback(callbacks, Send);
    nghttp2_session_callbacks_set_recv_callback(callbacks, Receive);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
    nghttp2_session* session = nullptr;
    Invariant(nghttp2_session_client_new(&session, callbacks, &call) == 0, "nghttp2 has memory for a call");
    nghttp2_session_callbacks_del(callbacks);
    return {session, nghttp2_session_del};
  }
};

GrpcCall::GrpcCall(const GrpcRequest& request)
    : time_limit_(request.deadline),
      sends_stream_(request.sends_stream),
      gets_stream_(request.gets_stream),
      socket_(Connect(request.socket)),
      session_(Callbacks::NewSession(*this)),
      unsent_(Frame(request.message)) {
  Submit(request);
}

void GrpcCall::Submit(const GrpcRequest& request) {
  const std::string path = "/" + request.method;
  std::vector<nghttp2_nv> headers{Header(":method", "POST"),
                                  Header(":scheme", "http"),
                                  Header(":authority", "localhost"),
                                  Header(":path", path),
                                  Header("content-type", "application/grpc"),
                                  Header("te", "trailers")};
  for (const std::string_view line : request.metadata) {
    const size_t colon = line.find(':');
    headers.push_back(Header(line.substr(0, colon), Trim(line.substr(colon + 1))));
  }
  const nghttp2_data_provider body{.read_callback = Callbacks::TakeRequest};
  ended_ =
      nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, nullptr, 0) != 0 ||
      nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &body, nullptr) < 0;
}

std::optional<GrpcReply> GrpcCall::Advance() {
  if (deadline_ == kNever && time_limit_ > 0ms) deadline_ = ReadClocks().instant + time_limit_;
  if (!socket_) return GrpcReply{GrpcReply::kUnavailable, "nothing is listening"};
  nghttp2_session* session = session_.get();
  const bool broken = nghttp2_session_recv(session) != 0 || nghttp2_session_send(session) != 0 ||
                      (nghttp2_session_want_read(session) == 0 && nghttp2_session_want_write(session) == 0);
  if (broken || ended_) return Reply();
  if (ReadClocks().instant >= deadline_)
    return GrpcReply{GrpcReply::kUnavailable, "it did not answer in time", /*cut_off=*/true};
  return std::nullopt;
}

void GrpcCall::Send(std::string_view message) {
  constexpr int32_t kOnlyStream = 1;
  unsent_ += Frame(message);
  nghttp2_session_resume_data(session_.get(), kOnlyStream);
}

std::optional<std::string> GrpcCall::TakeMessage() {
  if (response_.size() < kFrameHeaderBytes) return std::nullopt;
  size_t size = 0;
  for (const char byte : response_.substr(1, kFrameHeaderBytes - 1))
    size = size << 8 | static_cast<uint8_t>(byte);
  if (response_.size() - kFrameHeaderBytes < size) return std::nullopt;
  std::string message = response_.substr(kFrameHeaderBytes, size);
  response_.erase(0, kFrameHeaderBytes + size);
  return message;
}

bool GrpcCall::WantsToWrite() const { return nghttp2_session_want_write(session_.get()) != 0; }

GrpcReply GrpcCall::Reply() const {
  if (response_.size() > kResponseBytesMax) {
    return {GrpcReply::kUnknown,
            fmt::format("the reply is over the limit of {} MiB", kResponseBytesMax >> 20)};
  }
  if (!status_) return {GrpcReply::kUnavailable, "the connection broke", /*cut_off=*/true};
  if (*status_ != GrpcReply::kOk || gets_stream_) return {*status_, status_text_};
  const std::string message = response_.substr(std::min(kFrameHeaderBytes, response_.size()));
  if (Frame(message) != response_) return {GrpcReply::kUnknown, "the reply is not one gRPC message"};
  return {GrpcReply::kOk, message};
}

std::unique_ptr<pull::Pending> CallGrpc(EventLoop& loop, const GrpcRequest& request,
                                        std::function<void(GrpcReply)> done) {
  return std::make_unique<PendingGrpcCall>(loop, request, std::move(done));
}

}  // namespace edgejobs::containerd
