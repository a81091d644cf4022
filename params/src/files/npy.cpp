#include "params/src/files/npy.h"

#include <algorithm>
#include <charconv>

#include "params/src/files/saving.h"
#include "params/src/text.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {
namespace npy {
namespace {

/// In the order of DType. NumPy has no bfloat16, and "b2" is MXNet 2.0's name for it.
constexpr std::string_view kCodes[kDTypeCount] = {"f4", "f8", "f2", "u1", "i4", "i1", "i8",
                                                  "b1", "i2", "u2", "u4", "u8", "b2"};

/// Reads the few kinds of Python literal that a header holds. It evaluates nothing.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_space();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(token);
  }

  /// Calls `read_item` for each item of a list, up to the bracket that ends it.
  template <class ReadItem>
  void items(std::string_view close, const ReadItem& read_item) {
    while (!take(close)) {
      read_item();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    const bool single = take("'");
    if (!single && !take("\"")) refuse("a string");
    const std::size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) refuse("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) refuse("True or False");
    return false;
  }

  std::int64_t integer() {
    skip_space();
    std::int64_t number = 0;
    const auto [end, problem] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (problem != std::errc{}) refuse("an extent");
    rest_.remove_prefix(end - rest_.begin());
    take("L");  // Python 2's.
    return number;
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) refuse("its end");
  }

 private:
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void refuse(std::string_view expected) const {
    throw Refusal(
        fmt::format("its npy header is damaged: expected {} at {}", expected, quote(rest_.substr(0, 20))));
  }

  std::string_view rest_;
};

Part read_type(Literals& literals) {
  if (literals.take("[")) throw Refusal("it is a structured array, and ndrt has none");
  const std::string_view descr = literals.string();
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) throw Refusal("it holds pickled Python objects, which could run code as they load");
  const std::string_view* found = std::ranges::find(kCodes, code);
  if (found == std::end(kCodes)) throw Refusal(fmt::format("its dtype is {}, which ndrt lacks", quote(descr)));
  return {.dtype = static_cast<DType>(found - kCodes), .swapped = descr.starts_with('>')};
}

}  // namespace

Header read_header(const Read& read, std::int64_t size, const FileLimits& limits, std::int64_t earlier_bytes) {
  Header header;
  const auto require = [&](std::int64_t bytes) {
    if (bytes > size - header.end) {
      throw Refusal(fmt::format("it is cut short or damaged: its npy header needs {} bytes, but {} are left", bytes,
                                size - header.end));
    }
    header.end += bytes;
  };
  char start[8];
  require(sizeof(start));
  read(start, sizeof(start));
  if (std::string_view(start, kMagic.size()) != kMagic) throw Refusal("it does not start as an npy file does");
  const int version = static_cast<std::uint8_t>(start[kMagic.size()]);
  if (version < 1 || version > 3)
    throw Refusal(fmt::format("its npy version is {}, and ndrt knows 1 to 3", version));
  std::uint32_t length = 0;
  const int length_bytes = version == 1 ? 2 : 4;
  require(length_bytes);
  read(&length, length_bytes);
  require(length);
  check_limit(limits, &FileLimits::header_bytes, earlier_bytes + length, "npy headers take {} bytes or more");
  header.text.resize(length);
  read(header.text.data(), length);
  return header;
}

Array parse(const Header& header, std::int64_t size, const FileLimits& limits) {
  std::optional<Part> values;
  std::optional<bool> column_major;
  std::optional<std::vector<std::int64_t>> extents;
  Literals literals(header.text);
  literals.expect("{");
  literals.items("}", [&] {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr" && !values) {
      values = read_type(literals);
    } else if (key == "fortran_order" && !column_major) {
      column_major = literals.boolean();
    } else if (key == "shape" && !extents) {
      extents.emplace();
      literals.expect("(");
      literals.items(")", [&] {
        extents->push_back(literals.integer());
        check_limit(limits, &FileLimits::rank, extents->size(), "it has {} axes or more");
      });
    } else {
      throw Refusal(fmt::format("its npy header has an unknown or repeated key, {}", quote(key)));
    }
  });
  literals.expect_end();
  if (!values || !column_major || !extents) throw Refusal("its npy header lacks descr, fortran_order or shape");
  if (*column_major && extents->size() > kMaxRank)
    throw Refusal(fmt::format("it is in Fortran order, so its {} axes cannot be joined", extents->size()));

  const Shape shape = shape_from(*extents, limits);
  values->offset = header.end;
  values->count = checked_size(shape);
  const std::int64_t left = size - header.end;
  if (values->bytes() != left) {
    throw Refusal(
        fmt::format("it is {}: {} of shape {} needs {} bytes, but {} follow its header",
                    values->bytes() > left ? "cut short or damaged" : "damaged, or several arrays in a row",
                    values->dtype, shape, values->bytes(), left));
  }
  return {shape, {*values, *column_major}};
}

std::string header_for(const FileEntry& entry) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  itemsize(entry.dtype) == 1 ? '|' : '<', kCodes[static_cast<int>(entry.dtype)], entry.shape);
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kStartBytes = kMagic.size() + 4;
  text.append(kAlignment - 1 - (kStartBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(kMagic).append(version_and_length, sizeof(version_and_length)) + text;
}

}  // namespace npy

void list_npy(OpenFile& file) {
  InputFile& input = file.input;
  const auto read = [&](void* destination, std::int64_t bytes) { input.read(destination, bytes, "the header"); };
  npy::Array array = npy::parse(npy::read_header(read, input.size(), file.limits), input.size(), file.limits);
  file.add({.shape = array.shape}, std::move(array.where));
}

void write_npy(AtomicFile& file, const Outgoing& arrays) {
  if (arrays.entries.size() != 1)
    fail(ErrorKind::value, "cannot save {} as npy, which holds one; use npz",
         counted(arrays.entries.size(), "array"));
  file.write_text(npy::header_for(arrays.entries[0]));
  write_elements(file, arrays, 0);
}

}  // namespace ndrt::inline v1::detail
