#pragma once

// libzip, on our own files and with our own errors.

#include <mutex>

#include "params/internal/files/atomic_file.h"

struct zip;
struct zip_file;

namespace ndrt::detail {

class ZipSource;

using ZipHandle = std::unique_ptr<zip, void (*)(zip*)>;

struct ZipMember {
  std::string name;
  std::int64_t size;
};

class ZipReader {
 public:
  /// Reads the directory, and checks its sizes against the file's. Nothing else may move the cursor afterwards.
  explicit ZipReader(InputFile& input);
  ~ZipReader();

  const std::vector<ZipMember>& members() const { return members_; }

  /// One member's bytes, in order. Reading the last byte verifies the checksum.
  class Stream {
   public:
    Stream(const ZipReader& archive, std::size_t member);
    ~Stream();
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    void read(void* destination, std::int64_t bytes);
    void skip(std::int64_t bytes);
    /// Reads what is left, for the checksum's sake.
    void finish() { skip(left_); }

   private:
    [[noreturn]] void reject(std::string_view cause) const;

    const ZipReader& archive_;
    const ZipMember& member_;
    std::int64_t left_;
    zip_file* file_;
  };

 private:
  InputFile& input_;
  std::unique_ptr<ZipSource> source_;
  ZipHandle archive_{nullptr, nullptr};
  std::vector<ZipMember> members_;
  mutable std::mutex mutex_;  ///< libzip's handles serve one thread at a time.
};

/// Gives the next bytes of a member, which stay valid until the next call, or none at its end.
using NextBytes = std::function<std::span<const std::byte>()>;

/// Writes an archive. `open` is called for one member at a time, and what it gave is dropped before the next.
void write_zip(AtomicFile& file, const std::vector<ZipMember>& members, bool compress,
               const std::function<NextBytes(std::size_t member)>& open);

}  // namespace ndrt::detail
