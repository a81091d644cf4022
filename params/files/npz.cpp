// A zip archive with a member NAME.npy for each array. MXNet 2.0 keeps a sparse array as a folder of such members.

#include <algorithm>

#include "params/files/npy.h"
#include "params/internal/files/loading.h"
#include "params/internal/files/saving.h"

namespace ndrt::detail {
namespace {

constexpr std::string_view kExtension = ".npy";
constexpr std::string_view kFormatMember = "/format.npy";
constexpr std::string_view kAppleDoubleMagic("\0\5\26\7", 4);

class NpzLister {
 public:
  explicit NpzLister(OpenFile& file) : file_(file), members_(file.archive->members()), used_(members_.size()) {}

  void list() {
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const std::string_view name = members_[i].name;
      if (name.ends_with("/data.pkl"))
        throw Refusal("it is a PyTorch checkpoint, which is pickled; have PyTorch save it as safetensors");
      used_[i] = is_archiver_extra(i);
      if (used_[i]) continue;
      if (!name.ends_with(kExtension)) file_.other_members.push_back(members_[i].name);
      if (name.ends_with(kExtension) && !by_name_.emplace(name, i).second)
        throw Refusal(
            fmt::format("two arrays are named {}", quote(name.substr(0, name.size() - kExtension.size()))));
    }
    if (by_name_.empty() && !members_.empty()) {
      throw Refusal(fmt::format("it is a zip archive without .npy members; unpack it first. It starts with {}",
                                quote(members_[0].name)));
    }
    for_each_member([&](std::size_t i) {
      if (!used_[i] && members_[i].name.ends_with(kFormatMember)) find_sparse(i);
    });
    for_each_member([&](std::size_t i) {
      if (const auto sparse = sparse_.find(i); sparse != sparse_.end())
        return file_.add(std::move(sparse->second.first), std::move(sparse->second.second));
      if (used_[i]) return;
      npy::Array array = read_array(i);
      array.entry.name = stem(i, kExtension);
      file_.add(std::move(array.entry), std::move(array.where));
    });
  }

 private:
  template <class Action>
  void for_each_member(const Action& action) {
    for (std::size_t i = 0; i < members_.size(); ++i) {
      try {
        if (members_[i].name.ends_with(kExtension)) action(i);
      } catch (const Refusal& refusal) {
        throw Refusal(fmt::format("member {} cannot be loaded: {}", quote(members_[i].name), refusal.what()));
      }
    }
  }

  /// A folder, or a metadata file that macOS adds to an archive, and may name like an array.
  bool is_archiver_extra(std::size_t member) const {
    const auto& [name, size] = members_[member];
    if ((name.ends_with('/') && size == 0) || ('/' + name).ends_with("/.DS_Store")) return true;
    if (!name.starts_with("__MACOSX/") && ('/' + name).find("/._") == std::string::npos) return false;
    std::string head(std::min(size, std::ssize(npy::kMagic)), '\0');
    ZipReader::Stream(*file_.archive, member).read(head.data(), std::ssize(head));
    return name.starts_with("__MACOSX/") ? head != npy::kMagic : head.starts_with(kAppleDoubleMagic);
  }

  npy::SizeUpTo size_of(std::size_t member) const {
    return [size = members_[member].size](std::int64_t bytes) { return std::min(bytes, size); };
  }

  std::string stem(std::size_t member, std::string_view ending) const {
    return members_[member].name.substr(0, members_[member].name.size() - ending.size());
  }

  npy::Header read_header(ZipReader::Stream& stream, std::size_t member) {
    const auto read = [&](void* destination, std::int64_t bytes) { stream.read(destination, bytes); };
    return npy::read_header(read, size_of(member), file_);
  }

  npy::Array read_array(std::size_t member) {
    ZipReader::Stream stream(*file_.archive, member);
    npy::Array array = npy::parse(read_header(stream, member), size_of(member), file_.limits);
    Part& values = array.where.values;
    values.member = static_cast<std::int64_t>(member);
    if (is_foreign(array.entry)) values.count = members_[member].size - values.offset;
    // What follows the elements is unpacked too, for the checksum.
    file_.header_bytes += members_[member].size - values.offset - values.bytes();
    check_limit(file_.limits, &FileLimits::header_bytes, file_.header_bytes,
                "npy headers and padding take {} bytes or more");
    used_[member] = true;
    return array;
  }

  /// The header of this member is malformed as MXNet writes it, so only the text after it counts.
  StorageType read_storage(std::size_t member) {
    ZipReader::Stream stream(*file_.archive, member);
    const npy::Header header = read_header(stream, member);
    if (header.text.find('S') == std::string::npos) return StorageType::dense;
    std::string text(std::min<std::int64_t>(members_[member].size - header.end, 16), '\0');
    stream.read(text.data(), std::ssize(text));
    if (text == "csr") return StorageType::csr;
    return text == "row_sparse" ? StorageType::row_sparse : StorageType::dense;
  }

  Part read_part(const std::string& folder, std::string_view role) {
    const auto found = by_name_.find(fmt::format("{}/{}{}", folder, role, kExtension));
    if (found == by_name_.end()) throw Refusal(fmt::format("its sparse array lacks {}{}", role, kExtension));
    const npy::Array array = read_array(found->second);
    if (is_foreign(array.entry)) throw Refusal(describe_foreign(array.entry));
    if (array.where.column_major && array.entry.shape.size() > 1)
      throw Refusal(fmt::format("its sparse array has {} in Fortran order", role));
    return array.where.values;
  }

  void find_sparse(std::size_t member) {
    const StorageType storage = read_storage(member);
    if (storage == StorageType::dense) return;
    const std::string name = stem(member, kFormatMember);
    const Part of_shape = read_part(name, "shape");
    check_limit(file_.limits, &FileLimits::rank, of_shape.count, "it has {} axes");
    std::vector<std::int64_t> extents(of_shape.count);
    StoredIndices reader(file_, of_shape);
    for (std::int64_t& extent : extents) extent = reader.next();
    if (extents.size() > kMaxRank) throw Refusal("the axes of a sparse array cannot be joined");
    Stored where{read_part(name, "data")};
    if (storage == StorageType::csr) where.indices.push_back(read_part(name, "indptr"));
    where.indices.push_back(read_part(name, "indices"));
    sparse_[member] = {{.name = name, .shape = shape_from(extents, file_.limits), .storage = storage}, where};
  }

  OpenFile& file_;
  const std::vector<ZipMember>& members_;
  std::vector<bool> used_;
  std::map<std::string_view, std::size_t> by_name_;
  std::map<std::size_t, std::pair<FileEntry, Stored>> sparse_;  ///< By the member that holds their format.
};

/// A member's name is a path to whoever unpacks the archive.
void check_member_name(const std::string& name) {
  constexpr std::size_t kLongest = 65535 - kExtension.size();
  std::string path = '/' + name;
  std::ranges::replace(path, '\\', '/');
  const bool has_drive = path.find(":/") == 2;
  if (path.starts_with("//") || path.find("/../") != std::string::npos || has_drive) {
    fail(ErrorKind::value,
         "cannot save {} as npz: unpacked, that name would be a path outside the folder; rename it", quote(name));
  }
  // libzip refuses a name with any other control code.
  const auto is_control = [](unsigned char code) {
    return code < ' ' && code != '\t' && code != '\n' && code != '\r';
  };
  if (std::ranges::any_of(name, is_control) || name.size() > kLongest)
    fail(ErrorKind::value, "cannot save {} as npz, whose names have no control codes and under 64 KiB; rename it",
         quote(name));
}

}  // namespace

void list_npz(OpenFile& file) {
  file.input.available(INT64_MAX);  // The directory is at the end.
  file.archive = std::make_unique<ZipReader>(file.input);
  file.has_names = true;
  NpzLister(file).list();
}

void write_npz(AtomicFile& file, const Outgoing& arrays) {
  std::vector<ZipMember> members;
  for (const FileEntry& entry : arrays.entries) {
    std::string name = arrays.key(members.size());
    check_member_name(name);
    members.push_back({name.append(kExtension), std::ssize(npy::header_for(entry)) + entry.nbytes});
  }
  write_zip(file, members, arrays.options.compress, [&](std::size_t index) -> NextBytes {
    return [header = npy::header_for(arrays.entries[index]), elements = OutgoingBytes(arrays, index),
            started = false]() mutable {
      if (started) return elements.next();
      started = true;
      return std::as_bytes(std::span(header));
    };
  });
}

}  // namespace ndrt::detail
