// Reads NAME-symbol.json, as every version of MXNet wrote it.

#include <nlohmann/json.hpp>

#include "graph/internal/read_symbol.h"
#include "graph/symbol_json/rewrite.h"

namespace ndrt {
namespace detail {
namespace symbol_json {
namespace {

struct File {
  std::vector<Node> nodes;
  std::vector<Entry> heads;
  std::uint64_t version = 800;  ///< Files before 0.9 have none.
};

[[noreturn]] void refuse(const std::string& cause) { throw Error(ErrorKind::format, cause); }

void check_limit(std::size_t count, std::size_t limit, const char* what) {
  if (count > limit) fail(ErrorKind::format, "it is over the limit of {} {}", limit, what);
}

/// Takes the JSON as the parser meets it. A tree would hide repeated keys, and take many times the text's size.
class Reader final : public nlohmann::json::json_sax_t {
 public:
  File file;

  bool null() override { return scalar("None"); }
  bool boolean(bool value) override { return scalar(value ? "True" : "False"); }
  bool number_float(double, const std::string& text) override { return scalar(text); }
  bool number_integer(std::int64_t value) override { return scalar(std::to_string(value)); }
  bool binary(nlohmann::json::binary_t&) override { return false; }

  bool number_unsigned(std::uint64_t value) override {
    if (expected() == Part::version_entry) file.version = value;
    if (expected() != Part::index) return scalar(std::to_string(value));
    // A third number counts the writes to a variable.
    if (indices_ < 2) (indices_ == 0 ? entry_.node : entry_.index) = value;
    ++indices_;
    return true;
  }

  bool string(std::string& text) override {
    if (expected() != Part::text) return scalar(std::move(text));
    check_limit(text.size(), kMostNameBytes, "bytes in a name");
    (key_ == "op" ? node().op : node().name) = std::move(text);
    return true;
  }

  bool start_object(std::size_t) override {
    const Part part = open({Part::file, Part::file_attributes, Part::node, Part::attributes});
    if (part == Part::node) {
      check_limit(file.nodes.size() + 1, kMostNodes, "nodes");
      file.nodes.emplace_back();
      node_keys_.clear();
    }
    if (part == Part::attributes) attributes_.clear();
    return true;
  }

  bool start_array(std::size_t) override {
    if (open({Part::nodes, Part::entries, Part::entry, Part::version}) == Part::entry) indices_ = 0;
    return true;
  }

  bool key(std::string& text) override {
    check_limit(text.size(), kMostNameBytes, "bytes in a name");
    key_ = std::move(text);
    if (open_.back() == Part::file && has_word("nodes heads", key_)) note_key(file_keys_);
    if (open_.back() != Part::node) return true;
    // To pass over a key that we do not know might lose attributes.
    if (!has_word("op name inputs attrs attr param backward_source_id control_deps subgraphs", key_))
      refuse(fmt::format("{} has the unknown key {}", subject(), quote(key_)));
    note_key(node_keys_);
    if (key_ == kSubgraphs) node().attrs[kSubgraphs] = "True";
    return true;
  }

  bool end_object() override {
    if (open_.back() == Part::file) require_keys(file_keys_, "nodes heads");
    if (open_.back() == Part::node) finish_node();
    if (open_.back() == Part::attributes) {
      // In the oldest files `attr` has annotations beside `param`, and wins.
      if (!node_keys_.ends_with("param ")) std::swap(attributes_, node().attrs);
      node().attrs.merge(attributes_);
    }
    open_.pop_back();
    return true;
  }

  bool end_array() override {
    if (open_.back() == Part::entry) {
      if (indices_ < 2 || indices_ > 3) mismatch(Part::entry);
      check_limit(++(is_in_node() ? inputs_ : heads_), kMostEntries, is_in_node() ? "inputs" : "heads");
      (is_in_node() ? node().inputs : file.heads).push_back(entry_);
    }
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception& error) override {
    // The parser's message starts with a code, and ends with all of the last token.
    const std::string_view message = error.what();
    refuse("it is not JSON: " + printable(message.substr(message.find("] ") + 2, 200)));
  }

 private:
  enum class Part {
    file,
    file_attributes,
    version,
    version_entry,
    nodes,
    node,
    text,
    attributes,
    attribute,
    entries,
    entry,
    index,
    ignored
  };

  /// What the next value is.
  Part expected() const {
    if (open_.empty()) return Part::file;
    switch (open_.back()) {
      case Part::file:
        if (key_ == "nodes") return Part::nodes;
        return key_ == "heads" ? Part::entries : key_ == "attrs" ? Part::file_attributes : Part::ignored;
      case Part::file_attributes: return key_ == "mxnet_version" ? Part::version : Part::ignored;
      case Part::version: return Part::version_entry;
      case Part::nodes: return Part::node;
      case Part::node:
        if (key_ == "op" || key_ == "name") return Part::text;
        return key_ == "inputs"                     ? Part::entries
               : has_word("attrs attr param", key_) ? Part::attributes
                                                    : Part::ignored;
      case Part::attributes: return Part::attribute;
      case Part::entries: return Part::entry;
      case Part::entry: return Part::index;
      default: return Part::ignored;
    }
  }

  Node& node() { return file.nodes.back(); }
  bool is_in_node() const { return open_.size() > 2 && open_[2] == Part::node; }

  std::string subject() const {
    if (!is_in_node()) return "it";
    const std::string& name = file.nodes.back().name;
    return name.empty() ? fmt::format("node number {}", file.nodes.size() - 1) : "node " + quote(name);
  }

  [[noreturn]] void mismatch(Part part) const {
    if (part == Part::file) refuse("it is not a symbol, which is a JSON object with 'nodes' and 'heads'");
    if (part == Part::node) refuse(fmt::format("node number {} is not a JSON object", file.nodes.size()));
    if (part == Part::entry || part == Part::index) {
      refuse(fmt::format("{} has {} that is not a list of two or three indices from 0 up", subject(),
                         is_in_node() ? "an input" : "a head"));
    }
    refuse(fmt::format("{} has the wrong kind of value for {}", subject(), quote(key_)));
  }

  Part open(std::initializer_list<Part> fitting) {
    const Part part = expected();
    if (part != Part::ignored && std::ranges::count(fitting, part) == 0) mismatch(part);
    check_limit(open_.size() + 1, kDeepest, "levels of nesting");
    open_.push_back(part);
    return part;
  }

  bool scalar(std::string text) {
    const Part part = expected();
    if (part == Part::ignored || part == Part::version_entry) return true;
    if (part != Part::attribute) mismatch(part);
    check_limit(++num_attributes_, kMostEntries, "attributes");
    if (!attributes_.emplace(key_, std::move(text)).second)
      refuse(fmt::format("{} has the attribute {} twice", subject(), quote(key_)));
    return true;
  }

  void note_key(std::string& seen) const {
    if (has_word(seen, key_)) refuse(fmt::format("{} has {} twice", subject(), quote(key_)));
    seen += key_ + ' ';
  }

  void require_keys(const std::string& seen, const char* keys) const {
    for (const std::string_view key : words(keys)) {
      if (!has_word(seen, key))
        refuse(fmt::format("{} has no '{}'{}", subject(), key, is_in_node() ? "" : ", so it is not a symbol"));
    }
  }

  void finish_node() {
    require_keys(node_keys_, "op name");
    if (node().op.empty()) refuse(subject() + " has an empty op");
    if (node().op != "null") return;
    node().op.clear();
    if (!node().inputs.empty()) refuse(describe(node()) + " has inputs");
  }

  std::vector<Part> open_;
  std::string key_;
  // Those met so far, as lists of words.
  std::string file_keys_;
  std::string node_keys_;
  std::map<std::string, std::string> attributes_;
  Entry entry_;
  std::size_t indices_ = 0;
  std::size_t inputs_ = 0;
  std::size_t heads_ = 0;
  std::size_t num_attributes_ = 0;
};

void check_entries(const File& file) {
  const auto check = [&](const Entry& entry, const Node* user) {
    if (entry.node < file.nodes.size()) return;
    fail(ErrorKind::format, "{} refers to node number {}, but the file has {}",
         user != nullptr ? describe(*user) : "a head", entry.node, counted(file.nodes.size(), "node"));
  };
  std::vector<Entry> everything;
  for (const Node& node : file.nodes) {
    for (const Entry& input : node.inputs) check(input, &node);
    everything.push_back({everything.size(), 0});
  }
  if (file.heads.empty()) refuse("it has no heads");
  for (const Entry& head : file.heads) check(head, nullptr);
  // A cycle is damage, even among nodes that no head needs.
  depth_first_order(file.nodes, everything);
}

/// Makes the changes that MXNet makes to the files of its earlier versions.
void upgrade(File& file) {
  for (std::size_t i = 0, count = file.nodes.size(); i < count; ++i) {
    Node& node = file.nodes[i];
    if (file.version < 905 && has_word("argmax argmin", node.op) && Attributes(node).text("axis") == "-1")
      node.attrs.erase("axis");
    if (node.inputs.size() != 3 || !is_state(find_rewrite(node.op), 3)) continue;
    const std::string prefix = node.name.empty() ? "" : node.name + "_";
    for (const char* state : {"moving_mean", "moving_var"}) {
      file.nodes[i].inputs.push_back({file.nodes.size(), 0});
      file.nodes.push_back({.name = prefix + state});
    }
  }
}

File read_file(std::string_view text) {
  check_limit(text.size(), kMostFileBytes, "bytes");
  // A program that embeds the file may count the NUL that ends it. The parser would take any NUL for the end.
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  if (text.find('\0') != std::string_view::npos)
    refuse("it is not JSON in UTF-8, since it has a NUL; is it the file of parameters, or saved as UTF-16?");
  Reader reader;
  nlohmann::json::sax_parse(text, &reader);
  return std::move(reader.file);
}

Symbol symbol_of(File file) {
  check_entries(file);
  upgrade(file);
  return SymbolImpl::make(std::move(file.nodes), std::move(file.heads));
}

}  // namespace
}  // namespace symbol_json

Symbol read_symbol(InputFile& input) try {
  using namespace symbol_json;
  check_limit(input.available(kMostFileBytes + 1), kMostFileBytes, "bytes");
  File file = read_file(input.peek(input.size()));
  return symbol_of(std::move(file));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::format) throw;
  input.reject(error.what());
}

}  // namespace detail

Symbol Symbol::load(const std::filesystem::path& path) {
  detail::InputFile input(path);
  return detail::read_symbol(input);
}

Symbol Symbol::parse(std::string_view json) try {
  return detail::symbol_json::symbol_of(detail::symbol_json::read_file(json));
} catch (const Error& error) {
  detail::fail(error.kind(), "cannot read the symbol: {}", error.what());
}

}  // namespace ndrt
