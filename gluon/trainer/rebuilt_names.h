#pragma once

#include <string>
#include <vector>

namespace ndrt::detail {

/// Whether two lists of parameters' names are, position by position, those of one model that was built twice: with
/// another prefix, and with all its blocks' numbers moved on alike.
bool are_of_one_model(const std::vector<std::string>& ours, const std::vector<std::string>& theirs);

}  // namespace ndrt::detail
