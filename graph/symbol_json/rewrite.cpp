// The table of all rewrites.

#include "graph/symbol_json/rewrite.h"

#include <algorithm>

#include "runtime/internal/fail.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail::symbol_json {
namespace {

struct Table {
  std::vector<Rewrite> rewrites = arithmetic_rewrites();
  std::map<std::string_view, const Rewrite*> by_name;
  std::map<std::string_view, const Rewrite*> by_op;
};

const Table& table() {
  return *made_once([] {
    auto made = std::make_unique<Table>();
    for (const auto family : {creation_rewrites, layer_rewrites, reduction_rewrites, sampling_rewrites,
                              shape_rewrites, vision_rewrites}) {
      for (const Rewrite& rewrite : family()) made->rewrites.push_back(rewrite);
    }
    for (const Rewrite& rewrite : made->rewrites) {
      for (const std::string_view name : words(rewrite.names)) made->by_name.emplace(name, &rewrite);
      made->by_op.emplace(rewrite.op, &rewrite);
    }
    return made.release();
  });
}

const Rewrite* find_in(const std::map<std::string_view, const Rewrite*>& index, std::string_view name) {
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

}  // namespace

std::vector<std::string_view> words(std::string_view text, char separator) {
  std::vector<std::string_view> found;
  while (!text.empty()) {
    found.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(found.back().size() + 1, text.size()));
  }
  return found;
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    if (text.substr(start, end - start) == word) return true;
  }
  return false;
}

std::string_view Rewrite::name() const {
  const std::string_view all = names;
  return all.substr(0, all.find(' '));
}

Results Rewrite::operator()(const Call& call) const {
  if (run != nullptr) return {run(call)};
  return run_all != nullptr ? run_all(call) : call.pass_all(call.inputs);
}

const Rewrite* find_rewrite(std::string_view name) { return find_in(table().by_name, name); }

const Rewrite* find_rewrite(const OpDef& op) {
  const Rewrite* found = find_in(table().by_op, op.name);
  for (const char* alias : op.aliases) found = found != nullptr ? found : find_in(table().by_op, alias);
  return found;
}

bool is_state(const Rewrite* rewrite, std::size_t i) {
  return rewrite != nullptr && i >= 3 && std::string_view(rewrite->op) == "BatchNorm";
}

bool ignores_label(const Rewrite* rewrite) {
  return rewrite != nullptr && (rewrite->name().ends_with("Output") || rewrite->name() == "WarpCTC");
}

}  // namespace ndrt::detail::symbol_json
