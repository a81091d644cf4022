#pragma once

// A program's constants, each computed only when it is asked for and no other plan has it.

#include "graph/passes/cache.h"
#include "graph/passes/program.h"

namespace ndrt::detail::plan {

class Constants {
 public:
  /// Takes the steps that give constants out of the program.
  Constants(Program& program, Cache& cache);

  /// Values with one key have the same elements, in any of the model's plans.
  const std::string& key(ValueId id) const { return keys_[id]; }
  /// The same for a step's op and options.
  static std::string key(const Step& step);

  const NDArray& array(ValueId id);
  /// If the value is a weight that the model holds packed, that array.
  NDArray packed(ValueId id);
  /// Gives the value its array for as long as the program lasts. The others go with this object.
  void keep(ValueId id);

 private:
  /// A short name for a long key. `owner` is kept alive for as long as the name is.
  std::string intern(const std::string& key, const NDArray& owner = {});
  bool is_known(ValueId id);
  void compute(const Step& step);

  Program& program_;
  Cache& cache_;
  std::vector<Step> steps_;
  // For each value that the program had at first.
  std::vector<std::string> keys_;
  std::vector<std::size_t> producers_;
  std::vector<std::shared_ptr<const NDArray>> arrays_;
  std::vector<bool> is_new_;
};

/// The cache's entry for a step with a chain.
std::shared_ptr<const Fused> prepare_chain(const Program& program, const Step& step, const Chain& chain,
                                           Constants& constants, Cache& cache);

}  // namespace ndrt::detail::plan
