#include "ops/random/uniform_keys.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/sort.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "ops/core/families.h"

namespace ndrt::detail {
namespace {

constexpr int kKeyBits = 63;
// Buckets of about 2^11 keys stay in the cache, and so do the places where 2^11 buckets are being filled.
constexpr int kBucketBits = 11;
constexpr std::int64_t kChunks = 16;

/// An entry is a key whose last bits are replaced by its position.
class KeySorter {
 public:
  KeySorter(const std::int64_t* keys, std::int64_t count)
      : keys_(keys),
        count_(count),
        position_mask_(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count))) - 1),
        bits_(std::clamp(bits_for(count) - kBucketBits, 0, kBucketBits)) {}

  void sort_into(std::int64_t* order) const {
    const std::vector<std::int64_t> ends = deal(order);
    parallel_for(std::int64_t{1} << bits_, 4, [&](std::int64_t first, std::int64_t end) {
      std::vector<std::int64_t> entries;
      std::vector<std::int64_t> places;
      for (std::int64_t bucket = first; bucket < end; ++bucket) {
        sort_bucket({order + (bucket == 0 ? 0 : ends[bucket - 1]), order + ends[bucket]}, entries, places);
      }
    });
  }

 private:
  static int bits_for(std::int64_t count) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
  }

  /// Writes the entries in the order of their buckets, and returns where each bucket ends.
  std::vector<std::int64_t> deal(std::int64_t* entries) const {
    const std::int64_t buckets = std::int64_t{1} << bits_;
    const std::int64_t chunks = std::min(kChunks, buckets);
    const std::int64_t chunk_size = ceil_div(count_, chunks);
    std::vector<std::int64_t> places(chunks * buckets);
    const auto for_each_key = [&](const auto& visit) {
      parallel_for(chunks, grain_for(chunk_size), [&](std::int64_t first, std::int64_t end) {
        for (std::int64_t chunk = first; chunk < end; ++chunk) {
          std::int64_t* own = places.data() + chunk * buckets;
          const std::int64_t stop = std::min(count_, (chunk + 1) * chunk_size);
          for (std::int64_t i = chunk * chunk_size; i < stop; ++i) visit(i, own[keys_[i] >> (kKeyBits - bits_)]);
        }
      });
    };
    for_each_key([](std::int64_t, std::int64_t& size) { ++size; });
    std::int64_t total = 0;
    for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
      for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
        total += std::exchange(places[chunk * buckets + bucket], total);
    }
    for_each_key([&](std::int64_t i, std::int64_t& place) { entries[place++] = (keys_[i] & ~position_mask_) | i; });
    return {places.end() - buckets, places.end()};
  }

  bool precedes(std::int64_t a, std::int64_t b) const {
    if ((a ^ b) > position_mask_) return a < b;
    return std::pair(keys_[a & position_mask_], a) < std::pair(keys_[b & position_mask_], b);
  }

  /// Leaves the positions in place of the entries. A count by the next bits leaves each entry a step or two from
  /// its place.
  void sort_bucket(std::span<std::int64_t> bucket, std::vector<std::int64_t>& entries,
                   std::vector<std::int64_t>& places) const {
    const int bits = bits_for(std::ssize(bucket));
    const auto digit = [&](std::int64_t entry) {
      return entry >> (kKeyBits - bits_ - bits) & ((std::int64_t{1} << bits) - 1);
    };
    places.assign(std::size_t{1} << bits, 0);
    entries.resize(bucket.size());
    for (const std::int64_t entry : bucket) ++places[digit(entry)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), std::int64_t{0});
    for (const std::int64_t entry : bucket) entries[places[digit(entry)]++] = entry;
    for (std::size_t i = 1; i < entries.size(); ++i) {
      for (std::size_t at = i; at > 0 && precedes(entries[at], entries[at - 1]); --at)
        std::swap(entries[at], entries[at - 1]);
    }
    std::ranges::transform(entries, bucket.begin(), [&](std::int64_t entry) { return entry & position_mask_; });
  }

  const std::int64_t* keys_;
  std::int64_t count_;
  std::int64_t position_mask_;
  int bits_;  ///< The leading bits that choose a key's bucket.
};

void sort_uniform_keys(const KernelCall& call) {
  KeySorter(call.input(0).data<std::int64_t>(), call.input(0).size()).sort_into(call.output().data<std::int64_t>());
}

constexpr OpDef kSortUniformKeys = {
    .name = "sort_uniform_keys",
    .inputs = {{.name = "keys", .dense = true}},
    .infer = [](Inference& call) { call.output(call.input(0).shape(), DType::int64); },
    .cpu = sort_uniform_keys,
    .constant = true,
    .dense_outputs = true,
    .error_name = "random_permutation",
};

constexpr OpDef kBreakTies = {
    .name = "break_ties",
    .inputs = {{.name = "keys", .dense = true}, {.name = "rough_order", .dense = true}},
    .infer = kSortUniformKeys.infer,
    .gpu = NDRT_IF_CUDA(break_ties_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .error_name = "random_permutation",
};

/// Below this, the added launches cost more than the shorter keys save.
constexpr std::int64_t kLeastToShorten = 1 << 14;

}  // namespace

NDArray order_of_uniform_keys(const NDArray& keys) {
  if (!keys.context().is_gpu()) return call_op(kSortUniformKeys, {keys});
  if (keys.size() < kLeastToShorten) return argsort(keys);
  const NDArray leading = floor_divide(keys, std::int64_t{1} << kTrailingBits).astype(DType::int32);
  return call_op(kBreakTies, {keys, argsort(leading)});
}

}  // namespace ndrt::detail
