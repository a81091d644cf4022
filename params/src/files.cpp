#include <algorithm>
#include <cstring>
#include <set>

#include "params/src/list_format.h"
#include "params/src/status.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

using detail::fail;

const Error* const kOutOfMemory = new Error(ErrorKind::out_of_memory, "the host is out of memory");

/// What a file that starts with `head` is, for telling a user who has the wrong one.
std::string describe_foreign(std::string_view head) {
  const std::string_view text = head.substr(std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size()));
  const auto contains = [&](std::string_view part) { return head.find(part) != std::string_view::npos; };
  if (head.empty()) return "it is empty";
  if (head.starts_with("PK")) {
    return contains("data.pkl") ? "it is a PyTorch checkpoint"
                                : "it is a zip archive, such as the npz that MXNet 2.0 writes";
  }
  if (head.starts_with("\x80\x02")) return "it is a Python pickle, such as an old PyTorch checkpoint";
  if (head.starts_with("\x93NUMPY")) return "it is a NumPy .npy file";
  if (head.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  if (head.size() > 9 && head.substr(5, 5) == std::string_view("\0\0\0{\"", 5)) return "it is a safetensors file";
  if (text.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (text.starts_with('<')) return "it is an HTML or XML page, perhaps from a download that failed";
  if (text.starts_with('{')) return "it is JSON, perhaps the model's -symbol.json";
  const std::string_view first = head.substr(0, 8);
  const std::vector<std::uint8_t> bytes(first.begin(), first.end());
  return fmt::format("it starts with the bytes {:02x}", fmt::join(bytes, " "));
}

void write_list(const std::filesystem::path& path, const NamedArrays& arrays, bool with_names) {
  std::set<std::string_view> seen;
  for (const auto& [name, array] : arrays) {
    if (!array.defined()) fail(ErrorKind::value, "cannot save '{}': the array is undefined", name);
    if (with_names && !seen.insert(name).second) fail(ErrorKind::value, "cannot save two arrays named '{}'", name);
  }
  detail::AtomicFile file(path);
  detail::list_format::write(file, arrays, with_names);
  file.commit();
}

}  // namespace

const Error& detail::out_of_memory_error() noexcept { return *kOutOfMemory; }

bool NamedArrays::contains(std::string_view name) const {
  return std::ranges::find(*this, name, &NamedArray::name) != end();
}

const NDArray& NamedArrays::at(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const NamedArray& entry : *this) {
    if (entry.name == name) return entry.array;
    names.push_back(entry.name);
  }
  fail(ErrorKind::not_found, "there is no array named '{}'{}", name, detail::suggest(name, names));
}

void save(const std::filesystem::path& path, const NamedArrays& arrays) {
  write_list(path, arrays,
             std::ranges::any_of(arrays, [](const NamedArray& entry) { return !entry.name.empty(); }));
}

void save(const std::filesystem::path& path, const std::vector<NDArray>& arrays) {
  NamedArrays numbered;
  for (const NDArray& array : arrays) numbered.push_back({fmt::format("[{}]", numbered.size()), array});
  write_list(path, numbered, false);
}

Status try_save(const std::filesystem::path& path, const NamedArrays& arrays) noexcept {
  return detail::status_of([&] { save(path, arrays); });
}

NamedArrays load(const std::filesystem::path& path, Context context) {
  detail::InputFile file(path);
  std::string head(std::min<std::int64_t>(file.remaining(), 256), '\0');
  file.read(head.data(), std::ssize(head), "its start");
  const std::size_t compared = std::min(head.size(), sizeof(detail::list_format::kMagic));
  if (head.empty() || std::memcmp(head.data(), &detail::list_format::kMagic, compared) != 0) {
    file.reject(0, "this is not MXNet's list format: " + describe_foreign(head));
  }
  file.seek(0);
  return detail::list_format::read(file, context);
}

}  // namespace ndrt::inline v1
