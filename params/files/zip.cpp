#include "params/internal/files/zip.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <deque>

namespace ndrt::detail {

struct OwnedError : zip_error_t {
  OwnedError() { zip_error_init(this); }
  ~OwnedError() { zip_error_fini(this); }
  OwnedError(const OwnedError&) = delete;
  OwnedError& operator=(const OwnedError&) = delete;
};

/// What libzip reads from or writes to. An exception cannot pass through C, so it waits in `failure`.
class ZipSource {
 public:
  ZipSource(std::exception_ptr& failure_slot, zip_uint64_t size) : failure(failure_slot), size_(size) {}
  virtual ~ZipSource() = default;
  ZipSource(const ZipSource&) = delete;
  ZipSource& operator=(const ZipSource&) = delete;

  zip_source_t* make_handle() {
    zip_source_t* handle = zip_source_function_create(callback, this, nullptr);
    if (handle == nullptr) throw std::bad_alloc();
    return handle;
  }

  void throw_failure() const {
    if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  }

  std::exception_ptr& failure;

 protected:
  virtual zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t bytes) = 0;

  OwnedError error_;

 private:
  static zip_int64_t callback(void* erased, void* data, zip_uint64_t bytes, zip_source_cmd_t command) noexcept {
    auto& source = *static_cast<ZipSource*>(erased);
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&source.error_, data, bytes);
    if (command == ZIP_SOURCE_FREE) return 0;
    if (command == ZIP_SOURCE_STAT) {
      auto* stat = static_cast<zip_stat_t*>(data);
      zip_stat_init(stat);
      stat->size = source.size_;
      stat->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    }
    try {
      return source.obey(command, data, bytes);
    } catch (...) {
      if (!source.failure) source.failure = std::current_exception();
      zip_error_set(&source.error_, ZIP_ER_INTERNAL, 0);
      return -1;
    }
  }

  zip_uint64_t size_;
};

namespace {

class ArchiveInput final : public ZipSource {
 public:
  explicit ArchiveInput(InputFile& input) : ZipSource(own_failure_, input.size()), input_(input) {}

 private:
  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t bytes) override {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    if (command == ZIP_SOURCE_TELL) return input_.offset();
    if (command == ZIP_SOURCE_OPEN) input_.seek(0);
    if (command == ZIP_SOURCE_SEEK) {
      const zip_int64_t offset =
          zip_source_seek_compute_offset(input_.offset(), input_.size(), data, bytes, &error_);
      if (offset < 0) return -1;
      input_.seek(offset);
    }
    if (command != ZIP_SOURCE_READ) return 0;
    const auto count = static_cast<std::int64_t>(std::min<zip_uint64_t>(bytes, input_.remaining()));
    input_.read(data, count, "the archive");
    return count;
  }

  std::exception_ptr own_failure_;
  InputFile& input_;
};

/// An archive that is empty so far. AtomicFile sees to committing and rolling back.
class ArchiveOutput final : public ZipSource {
 public:
  ArchiveOutput(std::exception_ptr& failure_slot, AtomicFile& file) : ZipSource(failure_slot, 0), file_(file) {}

 private:
  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t bytes) override {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_WRITABLE;
    if (command == ZIP_SOURCE_TELL_WRITE) return file_.offset();
    if (command == ZIP_SOURCE_SEEK_WRITE) {
      const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
      file_.seek(seek->offset, seek->whence);
    }
    if (command != ZIP_SOURCE_WRITE) return 0;
    file_.write(data, static_cast<std::int64_t>(bytes));
    return static_cast<zip_int64_t>(bytes);
  }

  AtomicFile& file_;
};

class MemberInput final : public ZipSource {
 public:
  MemberInput(std::exception_ptr& failure_slot, std::int64_t size, std::function<NextBytes()> open)
      : ZipSource(failure_slot, size), open_(std::move(open)) {}

 private:
  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t bytes) override {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_OPEN) {
      next_ = open_();
      pending_ = {};
    }
    if (command == ZIP_SOURCE_CLOSE) next_ = nullptr;
    if (command != ZIP_SOURCE_READ) return 0;
    if (pending_.empty()) pending_ = next_();
    const std::size_t count = std::min<std::size_t>(bytes, pending_.size());
    if (count > 0) std::memcpy(data, pending_.data(), count);
    pending_ = pending_.subspan(count);
    return static_cast<zip_int64_t>(count);
  }

  std::function<NextBytes()> open_;
  NextBytes next_;
  std::span<const std::byte> pending_;
};

/// Why a call failed. A lack of memory is no fault of the file, so it throws bad_alloc.
std::string cause_of(zip_error_t* error) {
  constexpr int kZlibOutOfMemory = -4;
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY || (code == ZIP_ER_ZLIB && zip_error_code_system(error) == kZlibOutOfMemory))
    throw std::bad_alloc();
  return code == ZIP_ER_NOZIP ? "its directory is missing" : zip_error_strerror(error);
}

/// On failure, returns null and sets `cause`.
ZipHandle open_archive(ZipSource& source, int flags, std::string& cause) {
  zip_source_t* handle = source.make_handle();
  OwnedError error;
  ZipHandle archive(zip_open_from_source(handle, flags, &error), zip_discard);
  if (archive == nullptr) zip_source_free(handle);
  source.throw_failure();
  if (archive == nullptr) cause = cause_of(&error);
  return archive;
}

/// Why a member cannot be read, or nothing. `room` is the bytes of the file that other members have not claimed.
std::string problem_of(const zip_stat_t& member, std::uint64_t room) {
  constexpr std::uint64_t kMostDeflation = 1032;
  if (member.encryption_method != ZIP_EM_NONE) return "it is encrypted";
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
    return fmt::format("its compression method is {}, and npz knows only deflate", member.comp_method);
  if (member.comp_size > room)
    return fmt::format("it claims {} bytes, but only {} are left", member.comp_size, room);
  if (member.comp_method == ZIP_CM_STORE ? member.size != member.comp_size
                                         : member.size / kMostDeflation > member.comp_size)
    return fmt::format("{} bytes cannot unpack to {}", member.comp_size, member.size);
  return "";
}

/// The same timestamp for all members, so that equal arrays give equal files.
std::time_t fixed_time() {
  std::tm noon{};
  noon.tm_year = 80;
  noon.tm_mday = 1;
  noon.tm_hour = 12;
  noon.tm_isdst = -1;
  return std::mktime(&noon);
}

}  // namespace

ZipReader::ZipReader(InputFile& input) : input_(input), source_(std::make_unique<ArchiveInput>(input)) {
  std::string cause;
  archive_ = open_archive(*source_, ZIP_RDONLY, cause);
  if (archive_ == nullptr) input.reject("it is a zip archive that is cut short or damaged: " + cause);
  // Members that overlap would together claim more than there is.
  std::uint64_t room = input.size();
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive_.get(), i, ZIP_FL_ENC_RAW, &member) != 0)
      input.reject(cause_of(zip_get_error(archive_.get())));
    members_.push_back({member.name, static_cast<std::int64_t>(member.size)});
    cause = problem_of(member, room);
    if (!cause.empty())
      input.reject(fmt::format("member {} cannot be read: {}", quote(members_.back().name), cause));
    room -= member.comp_size;
  }
}

ZipReader::~ZipReader() = default;

ZipReader::Stream::Stream(const ZipReader& archive, std::size_t member)
    : archive_(archive), member_(archive.members_[member]), left_(member_.size) {
  const std::lock_guard lock(archive_.mutex_);
  file_ = zip_fopen_index(archive_.archive_.get(), member, 0);
  if (file_ == nullptr) reject(cause_of(zip_get_error(archive_.archive_.get())));
}

ZipReader::Stream::~Stream() {
  const std::lock_guard lock(archive_.mutex_);
  zip_fclose(file_);
}

void ZipReader::Stream::reject(std::string_view cause) const {
  archive_.source_->throw_failure();
  archive_.input_.reject(fmt::format("member {} is damaged: {}", quote(member_.name), cause));
}

void ZipReader::Stream::read(void* destination, std::int64_t bytes) {
  const std::lock_guard lock(archive_.mutex_);
  const auto read_some = [&](void* to, std::int64_t most) {
    // zlib counts in 32 bits.
    const zip_int64_t count = zip_fread(file_, to, std::min<std::int64_t>(most, 1 << 30));
    if (count < 0) reject(cause_of(zip_file_get_error(file_)));
    return count;
  };
  for (std::int64_t done = 0; done < bytes;) {
    const zip_int64_t count = read_some(static_cast<char*>(destination) + done, bytes - done);
    if (count == 0) reject("it is shorter than the directory says");
    done += count;
  }
  left_ -= bytes;
  // libzip compares the checksum when it meets the end.
  char extra = 0;
  if (bytes > 0 && left_ == 0 && read_some(&extra, 1) != 0) reject("it is longer than the directory says");
}

void ZipReader::Stream::skip(std::int64_t bytes) {
  std::string piece(std::min(bytes, kStreamPieceBytes), '\0');
  for (; bytes > 0; bytes -= std::ssize(piece)) read(piece.data(), std::min(bytes, std::ssize(piece)));
}

void write_zip(AtomicFile& file, const std::vector<ZipMember>& members, bool compress,
               const std::function<NextBytes(std::size_t member)>& open) {
  // libzip would write no file at all. An empty archive is its end record alone.
  if (members.empty()) return file.write_text(std::string("PK\5\6").append(18, '\0'));
  std::exception_ptr failure;
  ArchiveOutput output(failure, file);
  std::deque<MemberInput> inputs;
  std::string cause;
  ZipHandle archive = open_archive(output, ZIP_CREATE | ZIP_TRUNCATE, cause);
  const auto check = [&](bool succeeded) {
    output.throw_failure();
    if (!succeeded)
      fail(ErrorKind::io, "cannot write a zip archive: {}",
           archive ? cause_of(zip_get_error(archive.get())) : cause);
  };
  check(archive != nullptr);
  const std::time_t time = fixed_time();
  constexpr zip_uint32_t kDeflateLevel = 6;
  for (std::size_t i = 0; i < members.size(); ++i) {
    zip_source_t* source =
        inputs.emplace_back(failure, members[i].size, [&open, i] { return open(i); }).make_handle();
    const bool added = zip_file_add(archive.get(), members[i].name.c_str(), source, ZIP_FL_ENC_UTF_8) >= 0;
    if (!added) zip_source_free(source);
    check(added && zip_file_set_mtime(archive.get(), i, time, 0) == 0 &&
          zip_set_file_compression(archive.get(), i, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                   compress ? kDeflateLevel : 0) == 0);
  }
  const bool closed = zip_close(archive.get()) == 0;
  if (closed) std::ignore = archive.release();
  check(closed);
}

}  // namespace ndrt::detail
