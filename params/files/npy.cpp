#include "params/files/npy.h"

#include <algorithm>
#include <charconv>

#include "params/internal/files/saving.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace npy {
namespace {

/// In the order of DType. NumPy has no bfloat16, and "b2" is MXNet 2.0's name for it.
constexpr std::string_view kCodes[kDTypeCount] = {"f4", "f8", "f2", "u1", "i4", "i1", "i8",
                                                  "b1", "i2", "u2", "u4", "u8", "b2"};

/// The other spellings that NumPy reads, with the sizes that they have on 64-bit Linux. JAX's bfloat16 is "<V2".
constexpr std::string_view kOtherCodes[kDTypeCount] = {"f single",
                                                       "d double float float_",
                                                       "e half",
                                                       "B ubyte",
                                                       "i intc",
                                                       "b byte",
                                                       "l q n p int int_ intp long longlong",
                                                       "? bool_",
                                                       "h short",
                                                       "H ushort",
                                                       "I uintc",
                                                       "L Q N P uint uintp ulong ulonglong",
                                                       "<V2 >V2"};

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
    take("u");  // Python 2's.
    const bool single = take("'");
    if (!single && !take("\"")) refuse("a string");
    const std::size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) refuse("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  /// Steps over the rest of a list, whose opening bracket has been taken.
  void skip_list() {
    char open_quote = 0;
    for (std::int64_t depth = 1; depth > 0; rest_.remove_prefix(1)) {
      if (rest_.empty()) refuse("]");
      const char letter = rest_[0];
      if (open_quote == 0) {
        depth += (letter == '[') - (letter == ']');
        if (letter == '\'' || letter == '"') open_quote = letter;
      } else if (letter == open_quote) {
        open_quote = 0;
      } else if (letter == '\\' && rest_.size() > 1) {
        rest_.remove_prefix(1);
      }
    }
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

std::optional<DType> dtype_named(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (const std::string_view* found = std::ranges::find(kCodes, code); found != std::end(kCodes))
    return static_cast<DType>(found - kCodes);
  if (code.empty() || code.find(' ') != std::string_view::npos) return std::nullopt;
  for (int i = 0; i < kDTypeCount; ++i) {
    const std::string words = fmt::format(" {} {} ", static_cast<DType>(i), kOtherCodes[i]);
    for (const std::string_view word : {code, descr}) {
      if (words.find(fmt::format(" {} ", word)) != std::string::npos) return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

Array read_type(Literals& literals) {
  const bool is_structured = literals.take("[");
  if (is_structured) literals.skip_list();
  const std::string_view descr = is_structured ? kStructured : literals.string();
  if (descr.empty()) throw Refusal("its npy header has an empty descr");
  const std::optional<DType> dtype = dtype_named(descr);
  if (!dtype) return {{.foreign_dtype = std::string(descr)}, {{.dtype = DType::uint8}}};
  return {{}, {{.dtype = *dtype, .swapped = descr.starts_with('>')}}};
}

}  // namespace

Header read_header(const Read& read, const SizeUpTo& size_up_to, OpenFile& file) {
  Header header;
  const auto require = [&](std::int64_t bytes) {
    if (const std::int64_t left = size_up_to(header.end + bytes) - header.end; bytes > left) {
      throw Refusal(
          fmt::format("it is cut short or damaged: its npy header needs {} bytes, but {} are left", bytes, left));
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
  check_limit(file.limits, &FileLimits::header_bytes, file.header_bytes += length,
              "npy headers take {} bytes or more");
  require(length);
  header.text.resize(length);
  read(header.text.data(), length);
  return header;
}

Array parse(const Header& header, const SizeUpTo& size_up_to, const FileLimits& limits) {
  std::optional<Array> array;
  std::optional<bool> column_major;
  std::optional<std::vector<std::int64_t>> extents;
  Literals literals(header.text);
  literals.expect("{");
  literals.items("}", [&] {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr" && !array) {
      array = read_type(literals);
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
  if (!array || !column_major || !extents) throw Refusal("its npy header lacks descr, fortran_order or shape");
  if (*column_major && extents->size() > kMaxRank)
    throw Refusal(fmt::format("it is in Fortran order, so its {} axes cannot be joined", extents->size()));

  const Shape& shape = array->entry.shape = shape_from(*extents, limits);
  array->where.column_major = *column_major;
  Part& values = array->where.values;
  values.offset = header.end;
  if (is_foreign(array->entry)) return *array;
  values.count = checked_size(shape);
  const std::int64_t left = size_up_to(header.end + std::min(values.bytes(), INT64_MAX - header.end)) - header.end;
  if (values.bytes() > left) {
    throw Refusal(fmt::format("it is cut short or damaged: {} of shape {} needs {} bytes, but {} follow its header",
                              values.dtype, shape, values.bytes(), left));
  }
  return *array;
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
  const auto size_up_to = [&](std::int64_t bytes) {
    return input.offset() + input.available(bytes - input.offset());
  };
  npy::Array array = npy::parse(npy::read_header(read, size_up_to, file), size_up_to, file.limits);
  Part& values = array.where.values;
  if (is_foreign(array.entry)) values.count = input.remaining();
  input.seek(values.offset + values.bytes());
  file.add(std::move(array.entry), std::move(array.where));
}

void write_npy(AtomicFile& file, const Outgoing& arrays) {
  if (arrays.entries.size() != 1)
    fail(ErrorKind::value, "cannot save {} as npy, which holds one; use npz",
         counted(arrays.entries.size(), "array"));
  file.write_text(npy::header_for(arrays.entries[0]));
  write_elements(file, arrays, 0);
}

}  // namespace ndrt::detail
