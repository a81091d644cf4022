// A Hugging Face model in several safetensors files. Its index is JSON, whose "weight_map" gives each array's file.

#include <dirent.h>

#include <algorithm>
#include <set>

#include "params/files/json_reader.h"

namespace ndrt::detail {
namespace {

namespace fs = std::filesystem;

/// Reads the weight_map, and passes over the rest.
class IndexReader final : public JsonReader {
 public:
  struct Listed {
    std::size_t position;
    std::string shard;
  };

  explicit IndexReader(OpenFile& file)
      : JsonReader(file, file.input, 0, "it starts as an index of shards does, but is not JSON") {}

  bool has_map = false;
  std::map<std::string, Listed> arrays;

  bool start_object(std::size_t) override { return (depth_ == kInIndex || skip_value()) && descend(); }
  bool start_array(std::size_t) override { return skip_value() && descend(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& text) override {
    name_ = text;
    if (depth_ != kInIndex) return true;
    in_map_ = text == "weight_map";
    if (in_map_ && std::exchange(has_map, true)) throw Refusal("it has two weight_maps");
    return true;
  }

  bool string(std::string& text) override {
    if (!in_map_ || depth_ == kInIndex) return skip_value();
    check_limit(file_.limits, &FileLimits::arrays, arrays.size() + 1, "it lists {} arrays or more");
    check_limit(file_.limits, &FileLimits::name_bytes, std::max(name_.size(), text.size()), "a name has {} bytes");
    if (!arrays.emplace(name_, Listed{arrays.size(), text}).second)
      throw Refusal(fmt::format("its weight_map lists {} twice", quote(name_)));
    return true;
  }

 private:
  static constexpr int kInIndex = 1;

  bool skip_value() const override {
    if (!in_map_) return true;
    throw Refusal(depth_ == kInIndex
                      ? "expected a JSON object as its weight_map"
                      : fmt::format("expected a file's name for {} in its weight_map", quote(name_)));
  }

  bool in_map_ = false;
  std::string name_;
};

/// A stranger may have written the name. Links are followed, since Hugging Face's cache is made of them.
fs::path path_of_shard(const InputFile& index, const std::string& name) {
  const fs::path relative = name;
  if (name.empty() || name.find('\0') != std::string::npos || relative.is_absolute() ||
      std::ranges::count(relative, fs::path("..")) > 0)
    throw Refusal(fmt::format("its shard {} is not a file within its folder", quote(name)));
  if (!index.is_on_disk()) throw Refusal("it is an index of shards, which can be found only from its path");
  // With a dot in front, no name is standard input.
  return (index.path().has_parent_path() ? index.path().parent_path() : ".") / relative.lexically_normal();
}

void add_shard(OpenFile& file, const fs::path& path) {
  // Checked before opening, since opening a pipe would wait for a writer.
  std::error_code absent;
  if (const fs::file_status status = fs::status(path, absent); !absent && !fs::is_regular_file(status))
    throw Refusal(fmt::format("its shard {} is not a regular file", quote(path.string())));
  InputFile& shard = file.shards.emplace_back(path);
  require_safetensors(shard);
  try {
    list_safetensors(file, shard);
  } catch (const Refusal& refusal) {
    shard.reject(refusal.what());
  }
}

/// Checks the shards against the index, and takes its order. Arrays that it leaves out come last.
void follow_index(OpenFile& file, const IndexReader& index) {
  std::vector<std::size_t> positions;
  std::set<std::string_view> found;
  for (std::size_t i = 0; i < file.entries.size(); ++i) {
    const auto listed = index.arrays.find(file.entries[i].name);
    positions.push_back(listed == index.arrays.end() ? index.arrays.size() : listed->second.position);
    if (listed != index.arrays.end() &&
        file.stored[i].values.shard->path() == path_of_shard(file.input, listed->second.shard))
      found.insert(listed->first);
  }
  for (const auto& [name, listed] : index.arrays) {
    if (!found.contains(name))
      throw Refusal(fmt::format("it puts {} in {}, which has no such array", quote(name), quote(listed.shard)));
  }
  std::vector<std::size_t> order = indices_below(positions.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return positions[i]; });
  file.reorder(order);
}

/// The files of a folder that may stand for a model, in order.
std::vector<std::string> models_in(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (listing == nullptr) fail_with_errno("read", folder);
  std::set<std::string> indices;
  std::set<std::string> whole;
  bool has_shards = false;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name.starts_with('.')) continue;
    if (name.ends_with(".safetensors.index.json")) indices.emplace(name);
    if (!name.ends_with(".safetensors")) continue;
    // As in model-00001-of-00002.safetensors.
    const bool is_shard = name.find("-of-0") != std::string_view::npos;
    has_shards |= is_shard;
    if (!is_shard) whole.emplace(name);
  }
  std::vector<std::string> names(indices.begin(), indices.end());
  for (const std::string& name : whole) {
    // If a whole file and shards share a name, either may be left from an earlier save.
    if (indices.empty() || (has_shards && indices.contains(name + ".index.json"))) names.push_back(name);
  }
  return names;
}

}  // namespace

bool list_shards(OpenFile& file) {
  InputFile& input = file.input;
  input.available(static_cast<std::uint64_t>(std::max<std::int64_t>(file.limits.header_bytes, 0)) + 1);
  check_limit(file.limits, &FileLimits::header_bytes, file.header_bytes = input.size(),
              "it is JSON of {} bytes or more");
  IndexReader index(file);
  index.parse(input.peek(input.size()));
  if (!index.has_map) return false;
  if (index.arrays.empty()) throw Refusal("its weight_map is empty");
  std::set<fs::path> paths;
  for (const auto& [name, listed] : index.arrays) paths.insert(path_of_shard(input, listed.shard));
  for (const fs::path& path : paths) add_shard(file, path);
  follow_index(file, index);
  return true;
}

InputFile open_input(const fs::path& path) {
  std::error_code absent;
  if (path == kStandardStream || !fs::is_directory(path, absent)) return InputFile(path);
  const std::vector<std::string> names = models_in(path);
  if (names.empty()) {
    fail(ErrorKind::io,
         "cannot read '{}': it is not a regular file, nor a folder with a model's .safetensors or "
         ".safetensors.index.json",
         printable(path.string()));
  }
  if (names.size() > 1) {
    fail(ErrorKind::io, "cannot read '{}': the folder has both {} and {}; give the path of one",
         printable(path.string()), quote(names[0]), quote(names[1]));
  }
  return InputFile(path / names[0]);
}

}  // namespace ndrt::detail
