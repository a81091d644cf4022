#pragma once

// Moves a load's values into its parameters, all or none, with little memory beyond theirs.
//
// A parameter that gets new arrays is read straight into those, and takes them only at the end. One that is written
// in place is read twice: once for every check, and again to write. If another program could change the file
// meanwhile, the second reading goes to a spool, and the writes come from that. Small loads are held in memory.

#include "params/internal/files/spool.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/parameter_loading.h"

namespace ndrt::detail {

/// A parameter, and the defined arrays of one shape that the file has for it, by name. There is at least one.
struct Match {
  Parameter parameter;
  std::vector<std::pair<std::string, IncomingArray>> sources;
};

std::string describe_broken_tie(const std::string& first, const std::string& second);

class ValueLoader {
 public:
  /// `file` is null for arrays from memory.
  ValueLoader(std::vector<Match> matches, const OpenFile* file, const LoadOptions& options);

  /// Adds values that do not fit or agree to `problems`, and throws for a damaged file. No parameter changes.
  void check(std::vector<std::string>& problems);
  /// Call it if there were no problems. `source` is what an error calls the file.
  void load(std::string_view source);

 private:
  struct Item : Match {
    Snapshot state;
    DType dtype;                    ///< The parameter's, after the load.
    std::vector<Context> contexts;  ///< Likewise.
    NDArray values;                 ///< Its new array on the first context, if the file has been read into that.
    std::int64_t spooled_at = 0;

    const IncomingArray& incoming() const { return sources.back().second; }
    bool is_written_in_place() const { return !state->copies.empty() && dtype == state->dtype; }
  };

  void hold_some_in_memory();
  void read_plain_arrays(const std::vector<Item*>& items) const;
  void check_values(Item& item, std::vector<std::string>& problems);
  /// A dense array on the host, in one of the buffers.
  NDArray slab_in(std::size_t buffer, const Shape& shape, DType dtype) const;
  void write_slab(const NDArray& slab, const NDArray& destination) const;
  void fill_spool(const std::vector<Item*>& items);
  void write_from_file(const Item& item, std::size_t& slabs_written) const;
  void write_all_from_file(const std::vector<Item*>& items, std::string_view source);

  const LoadOptions& options_;
  const OpenFile* file_;
  std::vector<Item> items_;
  NDArray buffers_[2];
  std::optional<Spool> spool_;
};

}  // namespace ndrt::detail
