#include "params/internal/files/atomic_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <tuple>

namespace ndrt::detail {
namespace {

constinit std::atomic<unsigned> names_tried = 0;

/// The file that a write to `path` would reach, which need not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code not_a_link;
  for (int hop = 0; hop < kMostLinks; ++hop) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

/// Whether this process has the file open to read and write, the way a program holds its temporary file.
bool is_held_open(const struct stat& file) {
  DIR* const handles = opendir("/proc/self/fd");
  if (handles == nullptr) return false;
  bool found = false;
  while (const dirent* entry = readdir(handles)) {
    int number = -1;
    std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number);
    struct stat info{};
    // By name, since the descriptor may be one that another thread is opening or closing.
    found |= (fcntl(number, F_GETFL) & O_ACCMODE) == O_RDWR &&
             fstatat(dirfd(handles), entry->d_name, &info, 0) == 0 && info.st_dev == file.st_dev &&
             info.st_ino == file.st_ino;
  }
  closedir(handles);
  return found;
}

/// Copies extended attributes, access control lists among them. Failures are ignored: a file system may have no
/// attributes, and the system's own may be barred to us.
void copy_attributes(const std::filesystem::path& from, const Descriptor& to) {
  fremovexattr(to.get(), "system.posix_acl_access");  // The folder's default.
  std::string names(std::max<ssize_t>(listxattr(from.c_str(), nullptr, 0), 0), '\0');
  if (names.empty() || listxattr(from.c_str(), names.data(), names.size()) < 0) return;
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const char* name = names.c_str(); name < names.c_str() + names.size(); name += std::strlen(name) + 1) {
    const ssize_t bytes = getxattr(from.c_str(), name, value.data(), value.size());
    if (bytes >= 0) fsetxattr(to.get(), name, value.data(), bytes, 0);
  }
}

/// Gives `file` the owner, group, permissions and attributes of `path`. Returns whether it got the first two.
bool take_after(const std::filesystem::path& path, const struct stat& old, const Descriptor& file) {
  struct stat made{};
  const bool is_owned = (fstat(file.get(), &made) == 0 && made.st_uid == old.st_uid && made.st_gid == old.st_gid) ||
                        fchown(file.get(), old.st_uid, old.st_gid) == 0;
  if (is_owned) copy_attributes(path, file);
  fchmod(file.get(), is_owned ? old.st_mode & ALLPERMS : S_IRUSR | S_IWUSR);
  return is_owned;
}

}  // namespace

template <class Create>
bool AtomicFile::claim_name(const Create& create) {
  while (true) {
    std::filesystem::path name = folder_ / fmt::format(".ndrt-{}-{}.tmp", getpid(), names_tried++);
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return true;
    }
    if (errno != EEXIST) return false;
  }
}

AtomicFile::AtomicFile(Push push)
    : given_("<stream>"), route_(Route::push), push_(std::move(push)), file_(open_scratch_file()) {}

// Delegating makes the object whole, so the destructor cleans up if this constructor throws.
AtomicFile::AtomicFile(const std::filesystem::path& path) : AtomicFile() {
  given_ = path;
  target_ = follow_links(path);
  folder_ = target_.parent_path() / ".";
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  check(exists || errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode))
    fail(ErrorKind::io, "cannot write '{}': it is not a regular file", printable(path.string()));
  // A rename would replace even a file that is protected from writing.
  check(!exists || faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
  if (exists && old.st_size == 0 && open_if_empty()) return;
  if (exists) old_ = old;
  // A file that has lost its name, and is reached through /proc, has no folder.
  if (exists && old.st_nlink == 0) {
    route_ = Route::copy;
    file_ = open_scratch_file();
    return;
  }
  file_ = Descriptor(open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (!file_) open_named();
  if (exists && (!take_after(path, old, file_) || is_held_open(old))) route_ = Route::copy;
}

AtomicFile::~AtomicFile() {
  if (route_ == Route::direct && file_) std::ignore = ftruncate(file_.get(), 0);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool AtomicFile::open_if_empty() {
  Descriptor file(open(given_.c_str(), O_WRONLY | O_CLOEXEC));
  // Two saves at once must not mix their bytes, so the second makes a file of its own.
  if (!file || (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) return false;
  if (lseek(file.get(), 0, SEEK_END) != 0) return false;
  file_ = std::move(file);
  route_ = Route::direct;
  return true;
}

void AtomicFile::open_named() {
  check(claim_name([&](const char* name) {
    file_ = Descriptor(open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old_ ? 0600 : 0666));
    return static_cast<bool>(file_);
  }));
}

void AtomicFile::give_name() {
  const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
  if (claim_name(
          [&](const char* name) { return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0; }))
    return;
  // There is no /proc, or links are forbidden, so the bytes are copied.
  const Descriptor nameless = std::move(file_);
  open_named();
  if (old_) take_after(given_, *old_, file_);
  copy_all(nameless, file_);
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail_with_errno("write", given_);
}

void AtomicFile::flush() {
  check(write_all_at(file_, offset_ - buffered_, buffer_.data(), buffered_));
  buffered_ = 0;
}

void AtomicFile::write(const void* source, std::int64_t bytes) {
  if (buffered_ + bytes > std::ssize(buffer_)) flush();
  if (bytes > std::ssize(buffer_)) {
    check(write_all_at(file_, offset_, source, bytes));
  } else if (bytes > 0) {
    std::memcpy(buffer_.data() + buffered_, source, bytes);
    buffered_ += bytes;
  }
  offset_ += bytes;
  size_ = std::max(size_, offset_);
}

void AtomicFile::seek(std::int64_t offset, int whence) {
  flush();
  offset_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? offset_ : size_);
}

void AtomicFile::send_all(const Descriptor& source, const Push& push) const {
  std::string piece(std::min(size_, kStreamPieceBytes), '\0');
  for (std::int64_t done = 0; done < size_;) {
    const ssize_t got = pread(source.get(), piece.data(), piece.size(), done);
    check(got > 0);
    push({piece.data(), static_cast<std::size_t>(got)});
    done += got;
  }
}

void AtomicFile::copy_all(const Descriptor& source, const Descriptor& destination) const {
  std::int64_t done = 0;
  const auto append = [&](std::string_view bytes) {
    check(
        write_all_at(destination, std::exchange(done, done + std::ssize(bytes)), bytes.data(), std::ssize(bytes)));
  };
  send_all(source, std::ref(append));
  check(ftruncate(destination.get(), size_) == 0 && fsync(destination.get()) == 0);
}

void AtomicFile::copy_into_target() {
  const Descriptor target(open(given_.c_str(), O_WRONLY | O_CLOEXEC));
  check(static_cast<bool>(target));
  // The room is claimed before a byte changes, where the file system can do that.
  check(fallocate(target.get(), FALLOC_FL_KEEP_SIZE, 0, size_) == 0 || errno == EOPNOTSUPP);
  // If the copy is cut off, the new file is left whole beside the target.
  if (temporary_.empty() && old_ && old_->st_nlink > 0) give_name();
  std::filesystem::path spare = std::exchange(temporary_, {});
  try {
    copy_all(file_, target);
  } catch (const Error& error) {
    if (spare.empty()) throw;
    throw Error(error.kind(), fmt::format("{}; the new file is whole in {}", error.what(), quote(spare.string())),
                error.system_code());
  }
  temporary_ = std::move(spare);
}

void AtomicFile::rename_over_target() {
  if (temporary_.empty()) give_name();
  check(close(file_.release()) == 0);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // This makes the rename itself survive a power cut. Some file systems refuse, and the save stands anyway.
  if (const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); folder)
    fsync(folder.get());
}

void AtomicFile::commit() {
  flush();
  if (route_ == Route::push) return send_all(file_, push_);
  check(fsync(file_.get()) == 0);
  if (route_ == Route::direct) return check(close(file_.release()) == 0);
  route_ == Route::copy ? copy_into_target() : rename_over_target();
}

}  // namespace ndrt::detail
