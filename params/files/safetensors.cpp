// A u64 length, a JSON object of that length that describes each array, and their elements with no gaps.

#include <algorithm>

#include "params/files/json_reader.h"
#include "params/internal/files/saving.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::int64_t kLengthBytes = 8;
/// In the order of DType.
constexpr std::string_view kCodes[kDTypeCount] = {"F32",  "F64", "F16", "U8",  "I32", "I8",  "I64",
                                                  "BOOL", "I16", "U16", "U32", "U64", "BF16"};

class HeaderReader final : public JsonReader {
 public:
  /// The cursor of `input` is where the elements start.
  HeaderReader(OpenFile& file, InputFile& input)
      : JsonReader(file, input, kLengthBytes, "its safetensors header is not JSON") {}

  FileMetadata metadata;

  /// What was being read, for a message.
  std::string subject() const { return depth_ == 0 || !name_ ? "its header" : quote(*name_); }

  bool start_object(std::size_t) override {
    if (depth_ >= kInEntry) skip_value();
    return descend();
  }

  bool end_object() override {
    if (--depth_ != kInHeader) return true;
    if (!in_metadata()) add_array();
    name_.reset();
    return true;
  }

  bool start_array(std::size_t) override {
    if (depth_ == kInEntry && !in_metadata() && (field_ == "shape" || field_ == "data_offsets")) {
      auto& numbers = field_ == "shape" ? extents_ : offsets_;
      if (numbers) throw Refusal(fmt::format("{} is given twice", field_));
      list_ = &numbers.emplace();
    } else {
      skip_value();
    }
    return descend();
  }

  bool end_array() override {
    --depth_;
    list_ = nullptr;
    return true;
  }

  bool key(std::string& text) override {
    if (depth_ == kInEntry) field_ = text;
    if (depth_ != kInHeader) return true;
    name_ = text;
    dtype_.reset();
    extents_.reset();
    offsets_.reset();
    if (in_metadata() && std::exchange(has_metadata_, true)) throw Refusal("it is given twice");
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kInEntry && in_metadata()) {
      if (!metadata.emplace(field_, text).second) throw Refusal(fmt::format("{} is given twice", quote(field_)));
      check_limit(file_.limits, &FileLimits::arrays, file_.metadata.size() + metadata.size(),
                  "it has {} entries or more");
    } else if (depth_ == kInEntry && field_ == "dtype" && !dtype_) {
      dtype_ = text;
    } else {
      skip_value();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (list_ == nullptr || number > INT64_MAX) return skip_value();
    list_->push_back(static_cast<std::int64_t>(number));
    if (field_ == "shape") {
      check_limit(file_.limits, &FileLimits::rank, list_->size(), "it has {} axes or more");
    } else if (list_->size() > 2) {
      skip_value();
    }
    return true;
  }

  bool null() override { return (depth_ == kInHeader && in_metadata()) || skip_value(); }

 private:
  static constexpr int kInHeader = 1;
  static constexpr int kInEntry = 2;

  bool in_metadata() const { return name_ == kMetadataKey; }

  /// Allows a value only within a field that this format does not define.
  bool skip_value() const override {
    if (depth_ < kInEntry) throw Refusal("expected a JSON object");
    if (in_metadata()) throw Refusal(fmt::format("expected a string for {}", quote(field_)));
    if (field_ == "dtype") throw Refusal("expected one string as its dtype");
    if (field_ == "shape") throw Refusal("expected whole numbers of 0 or more as its shape");
    if (field_ == "data_offsets") throw Refusal("expected two whole numbers of 0 or more as its data_offsets");
    return true;
  }

  void add_array() {
    if (!name_ || !dtype_ || dtype_->empty() || !extents_ || !offsets_ || offsets_->size() != 2)
      throw Refusal("it lacks a dtype, a shape or two data_offsets");
    const Shape shape = shape_from(*extents_, file_.limits);
    const std::int64_t begin = offsets_->front();
    const std::int64_t end = offsets_->back();
    const std::string_view* code = std::ranges::find(kCodes, std::string_view(*dtype_));
    const bool is_known = code != std::end(kCodes);
    // The elements of a foreign dtype are whatever bytes its offsets say.
    Part values{.count = is_known ? checked_size(shape) : std::max<std::int64_t>(end - begin, 0),
                .dtype = is_known ? static_cast<DType>(code - kCodes) : DType::uint8,
                .shard = &input_ == &file_.input ? nullptr : &input_};
    if (end - begin != values.bytes()) {
      throw Refusal(fmt::format("{} of shape {} needs {} bytes, but its data_offsets are {} and {}",
                                is_known ? to_string(values.dtype) : quote(*dtype_), shape, values.bytes(), begin,
                                end));
    }
    if (end > input_.available(end)) {
      throw Refusal(fmt::format("the file is cut short or damaged: it ends at {}, but the data has {} bytes", end,
                                input_.remaining()));
    }
    values.offset = input_.offset() + begin;
    file_.add({.name = *name_, .shape = shape, .foreign_dtype = is_known ? "" : *dtype_}, {values});
  }

  bool has_metadata_ = false;
  std::optional<std::string> name_;
  std::string field_;
  std::optional<std::string> dtype_;
  std::optional<std::vector<std::int64_t>> extents_;
  std::optional<std::vector<std::int64_t>> offsets_;
  std::vector<std::int64_t>* list_ = nullptr;
};

/// The format allows no overlap, which could multiply the data, and no gap, which could hide other content.
void check_coverage(InputFile& input, std::span<const Stored> stored) {
  input.available(input.remaining() + 1);  // A stream may go on.
  std::vector<std::pair<std::int64_t, std::int64_t>> spans;
  for (const Stored& where : stored)
    spans.emplace_back(where.values.offset, where.values.offset + where.values.bytes());
  spans.emplace_back(input.size(), input.size());
  std::ranges::sort(spans);
  std::int64_t covered = input.offset();
  for (const auto& [begin, end] : spans) {
    if (begin < covered) input.reject(begin, "two arrays overlap");
    if (begin > covered) input.reject(covered, fmt::format("{} bytes belong to no array", begin - covered));
    covered = end;
  }
}

std::string json_string(const std::string& text) {
  if (!is_utf8(text)) fail(ErrorKind::value, "cannot save {} in safetensors, whose text is UTF-8", quote(text));
  return nlohmann::json(text).dump();
}

}  // namespace

void list_safetensors(OpenFile& file, InputFile& input) {
  const auto length = input.read<std::uint64_t>("the header's length");
  if (input.has_known_size()) input.require(length, "the safetensors header");
  check_limit(file.limits, &FileLimits::header_bytes, length, "its safetensors header has {} bytes");
  input.require(length, "the safetensors header");
  check_limit(file.limits, &FileLimits::header_bytes, file.header_bytes += static_cast<std::int64_t>(length),
              "the index and the headers of its shards take {} bytes or more");
  std::string header(length, '\0');
  input.read(header.data(), std::ssize(header), "the safetensors header");
  file.has_names = true;
  const std::size_t earlier = file.stored.size();
  HeaderReader reader(file, input);
  try {
    reader.parse(header);
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("{} cannot be loaded: {}", reader.subject(), refusal.what()));
  }
  check_coverage(input, std::span(file.stored).subspan(earlier));
  file.metadata.merge(reader.metadata);
  // The merge leaves behind the items whose keys an earlier shard has taken.
  for (const auto& [key, value] : reader.metadata) {
    if (file.metadata.at(key) != value)
      file.metadata.emplace(printable(input.path().filename().string()) + '/' + key, value);
  }
}

void write_safetensors(AtomicFile& file, const Outgoing& arrays) {
  const std::vector<FileEntry>& entries = arrays.entries;
  // Readers that map the file need aligned elements, so the widest come first. The header keeps the order given.
  std::vector<std::size_t> order = indices_below(entries.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return itemsize(entries[i].dtype); });
  std::vector<std::int64_t> offsets(entries.size());
  std::int64_t end = 0;
  for (const std::size_t i : order) offsets[i] = std::exchange(end, end + entries[i].nbytes);

  std::vector<std::string> items;
  for (const auto& [key, value] : arrays.options.metadata)
    items.push_back(json_string(key) + ':' + json_string(value));
  if (!items.empty()) items = {fmt::format(R"("{}":{{{}}})", kMetadataKey, fmt::join(items, ","))};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const FileEntry& entry = entries[i];
    if (entry.name == kMetadataKey)
      fail(ErrorKind::value, "cannot save '{}' in safetensors, which reserves that name; rename it", kMetadataKey);
    items.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                json_string(arrays.key(i)), kCodes[static_cast<int>(entry.dtype)],
                                fmt::join(entry.shape.begin(), entry.shape.end(), ","), offsets[i],
                                offsets[i] + entry.nbytes));
  }
  std::string header = fmt::format("{{{}}}", fmt::join(items, ","));
  header.append((kLengthBytes - header.size() % kLengthBytes) % kLengthBytes, ' ');
  file.write<std::uint64_t>(header.size());
  file.write_text(header);
  for (const std::size_t i : order) write_elements(file, arrays, i);
}

}  // namespace ndrt::detail
