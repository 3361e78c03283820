#include "tarn/rpc/frame.h"

#include <endian.h>

#include "tarn/base/bytes.h"
#include "tarn/base/testing.h"
#include "tarn/rpc/api.h"

namespace tarn {
namespace {

TEST(FrameBufferTest, AKeptFrameOutlivesTheNextAndALargeOneIsNotCopied) {
  FrameBuffer buffer(1 << 20);
  const int64_t before = SharedBytes::ReceivedBytes();
  std::vector<std::pair<SharedBytes, std::string>> kept;
  for (const size_t size : {100, 300'000, 100, 300'000, 200'000, 20'000}) {
    const std::string body(size, static_cast<char>('a' + kept.size()));
    std::string stream;
    Put(stream, htobe32(size));
    stream += body;
    std::optional<std::string_view> frame;
    while (!(frame = Must(buffer.Next()))) {
      const std::span<char> space = buffer.Space(FrameBuffer::kRoomyBytes);
      const size_t taken = stream.copy(space.data(), space.size());
      buffer.Received(taken);
      stream.erase(0, taken);
    }
    kept.emplace_back(buffer.Keep(*frame), body);
    EXPECT_EQ(kept.back().first.data() == frame->begin(), size > FrameBuffer::kRoomyBytes);
  }
  for (const auto& [bytes, body] : kept) EXPECT_TRUE(bytes.view() == body);
  EXPECT_GE(SharedBytes::ReceivedBytes() - before, 820'200);
  kept.clear();
  EXPECT_EQ(SharedBytes::ReceivedBytes(), before);
}

TEST(FrameBufferTest, FindsTheSameFramesHoweverTheBytesArrive) {
  std::string stream;
  const std::vector<size_t> sizes{0, 5, 20'000, 1, 5 << 20, 3};
  for (size_t i = 0; i < sizes.size(); ++i) {
    pb::ListTablesRequest request;
    request.set_database_name(std::string(sizes[i], 'x'));
    stream += EncodeRequest(1008, static_cast<int32_t>(i), request);
  }
  for (const size_t step : {size_t{3}, size_t{4093}, stream.size()}) {
    FrameBuffer buffer(6 << 20);
    std::vector<size_t> found;
    for (size_t at = 0; at < stream.size();) {
      const std::span<char> space = buffer.Space();
      const bool in_large_frame = at > 30'000 && at + 5000 < stream.size();
      const size_t size =
          stream.copy(space.data(), std::min(in_large_frame ? 4000 : step, space.size()), at);
      buffer.Received(size);
      at += size;
      while (const auto frame = Must(buffer.Next())) {
        const RequestFrame request = Must(DecodeRequest(*frame));
        EXPECT_EQ(request.id, std::ssize(found));
        pb::ListTablesRequest message;
        Must(ParseMessage(request.body, message));
        found.push_back(message.database_name().size());
      }
    }
    EXPECT_EQ(found, sizes);
  }
}

TEST(FrameTest, AnErrorKeepsItsCodeAndMessage) {
  const std::string frame = EncodeErrorResponse(7, Error(Code::kTableExists, "taken"));
  EXPECT_EQ(frame, std::string("\0\0\0\x0e\x01\0\0\0\x07\x08\x08\x12\x05taken", 18));
  const ResponseFrame response = Must(DecodeResponse(std::string_view(frame).substr(4)));
  EXPECT_EQ(response.id, 7);
  EXPECT_TRUE(Fails(response.status, Code::kTableExists, "taken"));
  EXPECT_TRUE(Fails(DecodeResponse("HTTP/1.1"), Code::kCorrupt, "not in the Fluss protocol"));
}

}  // namespace
}  // namespace tarn
