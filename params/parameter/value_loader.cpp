#include "params/parameter/value_loader.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>

#include "params/internal/narrowing.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

/// Up to this much, a load keeps its values in memory, where nothing can happen to them.
constexpr double kMostHeldBytes = 24 << 20;
/// Each half of the pinned buffer.
constexpr std::int64_t kStagedBytes = 16 << 20;

Shape in_file_order(const StoredArray& stored) {
  Shape shape = stored.shape;
  if (stored.is_transposed()) std::ranges::reverse(shape);
  return shape;
}

NDArray in_file_order(const StoredArray& stored, const NDArray& array) {
  return stored.is_transposed() ? transpose(array.detach()) : array;
}

/// Throws if the file has changed. Until the result goes, a program that opens it for writing waits, if the system
/// can arrange that.
std::deque<ReadLease> keep_unchanged(const OpenFile& file) {
  std::deque<ReadLease> leases;
  leases.emplace_back(file.input);
  for (const InputFile& shard : file.shards) leases.emplace_back(shard);
  return leases;
}

/// Null unless the array is still in its file.
const StoredArray* stored_part(const IncomingArray& incoming) {
  return incoming.stored ? &*incoming.stored : nullptr;
}

}  // namespace

std::string describe_broken_tie(const std::string& first, const std::string& second) {
  return fmt::format("{:?} and {:?} are one shared parameter, but differ in the file (rename can leave one out)",
                     first, second);
}

ValueLoader::ValueLoader(std::vector<Match> matches, const OpenFile* file, const LoadOptions& options)
    : options_(options), file_(file) {
  for (Match& match : matches) {
    const Snapshot state = snapshot_of(match.parameter);
    const DType saved = match.sources.back().second.array.dtype();
    items_.push_back(
        {std::move(match), state, options.dtype_source == DTypeSource::saved ? saved : state->dtype,
         state->contexts.empty() ? resolve(options.ctx.empty() ? cpu() : options.ctx) : state->contexts});
  }
}

void ValueLoader::hold_some_in_memory() {
  std::vector<std::size_t> used;
  double bytes = 0;
  for (const Item& item : items_) {
    for (const auto& [name, incoming] : item.sources) {
      used.push_back(stored_part(incoming)->index);
      const DType saved = incoming.array.dtype();
      const int cast_bytes = saved == item.dtype ? 0 : itemsize(item.dtype);
      bytes += static_cast<double>(incoming.array.size()) * (itemsize(saved) + cast_bytes);
    }
  }
  const auto sort_out = [](std::vector<std::size_t>& indices) {
    std::ranges::sort(indices);
    indices.erase(std::ranges::unique(indices).begin(), indices.end());
  };
  sort_out(used);
  file_->check_loadable(used);

  std::vector<IncomingArray*> held;
  std::vector<std::size_t> indices;
  for (Item& item : items_) {
    const auto can_stay = [&](const auto& source) {
      const StoredArray& stored = *stored_part(source.second);
      return stored.comes_in_slabs() && stored.is_transposed() == stored_part(item.incoming())->is_transposed();
    };
    if (bytes > kMostHeldBytes && std::ranges::all_of(item.sources, can_stay)) continue;
    for (auto& [name, incoming] : item.sources) {
      held.push_back(&incoming);
      indices.push_back(stored_part(incoming)->index);
    }
  }
  sort_out(indices);
  const std::vector<NDArray> loaded = load_entries(*file_, indices, cpu());
  for (IncomingArray* incoming : held) {
    const StoredArray& stored = *stored_part(*incoming);
    *incoming = {stored.within(loaded[std::ranges::lower_bound(indices, stored.index) - indices.begin()])};
  }
}

void ValueLoader::check(std::vector<std::string>& problems) {
  if (file_ != nullptr) hold_some_in_memory();
  std::vector<Item*> plain;
  for (Item& item : items_) {
    const StoredArray* stored = stored_part(item.incoming());
    const bool is_plain = stored != nullptr && item.sources.size() == 1 && stored->is_plain() &&
                          stored->entry().dtype == item.dtype && !item.is_written_in_place();
    is_plain ? plain.push_back(&item) : check_values(item, problems);
  }
  if (problems.empty()) read_plain_arrays(plain);
}

void ValueLoader::read_plain_arrays(const std::vector<Item*>& items) const {
  for (const Item* leader : items) {
    if (leader->values.defined()) continue;
    // All for one context at once, which keeps the threads and the GPU busy.
    std::vector<Item*> group;
    std::vector<std::size_t> indices;
    for (Item* item : items) {
      if (item->contexts[0] != leader->contexts[0]) continue;
      group.push_back(item);
      indices.push_back(stored_part(item->incoming())->index);
    }
    std::vector<NDArray> arrays = load_entries(*file_, indices, leader->contexts[0], kStagedBytes);
    for (std::size_t i = 0; i < group.size(); ++i) group[i]->values = std::move(arrays[i]);
  }
}

void ValueLoader::check_values(Item& item, std::vector<std::string>& problems) {
  const std::size_t count = item.sources.size();
  const bool checks_fit = options_.cast_dtype && options_.dtype_source == DTypeSource::current;
  std::vector<LostValues> lost(count);
  std::vector<bool> differs(count);
  bool is_sound = problems.empty();
  NDArray latest;
  const auto inspect = [&](std::size_t i, const NDArray& values) {
    if (checks_fit) lost[i].add(lost_values(values, item.dtype));
    if (i > 0 && !differs[i]) differs[i] = !have_same_values(latest, values);
    is_sound = is_sound && lost[i].count == 0 && !differs[i];
    latest = values;
  };

  const StoredArray* stored = stored_part(item.incoming());
  if (stored == nullptr) {
    for (std::size_t i = 0; i < count; ++i) inspect(i, item.sources[i].second.array);
  } else if (is_sound || count > 1 || (checks_fit && can_lose_values(stored->entry().dtype, item.dtype))) {
    for (NDArray& buffer : buffers_) {
      if (!buffer.defined()) buffer = empty({kSlabElements}, cpu(), DType::float64);
    }
    if (is_sound && !item.is_written_in_place()) item.values = empty(stored->shape, item.contexts[0], item.dtype);
    std::deque<StoredReader> readers;
    for (const auto& [name, incoming] : item.sources) readers.emplace_back(*stored_part(incoming));
    for (SlabCutter cut(in_file_order(*stored)); cut.advance();) {
      for (std::size_t i = 0; i < count; ++i) {
        // The last is in buffer 0.
        const NDArray slab = slab_in((count - 1 - i) % 2, cut.shape(), item.sources[i].second.array.dtype());
        readers[i].read(slab);
        inspect(i, slab);
      }
      if (is_sound && item.values.defined()) write_slab(latest, cut.slab_of(in_file_order(*stored, item.values)));
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::string& name = item.sources[i].first;
    if (lost[i].count > 0) problems.push_back(fmt::format("{:?} has {}", name, lost[i].describe(item.dtype)));
    if (differs[i]) problems.push_back(describe_broken_tie(item.sources[i - 1].first, name));
  }
}

NDArray ValueLoader::slab_in(std::size_t buffer, const Shape& shape, DType dtype) const {
  const ArrayImpl& memory = ArrayImpl::of(buffers_[buffer]);
  return ArrayImpl::make(memory.storage, address(memory.view), dtype, shape, dense_strides(shape));
}

void ValueLoader::write_slab(const NDArray& slab, const NDArray& destination) const {
  if (slab.dtype() == destination.dtype() || !destination.context().is_gpu()) return slab.copyto(destination);
  const NDArray converted = slab_in(1, slab.shape(), destination.dtype());
  slab.copyto(converted);
  converted.copyto(destination);
}

void ValueLoader::fill_spool(const std::vector<Item*>& items) {
  std::int64_t bytes = 0;
  for (Item* item : items) {
    item->spooled_at = bytes;
    bytes += item->incoming().array.size() * itemsize(item->incoming().array.dtype());
  }
  const Spool& spool = spool_.emplace(bytes);
  for (const Item* item : items) {
    const StoredArray& stored = *stored_part(item->incoming());
    StoredReader reader(stored);
    std::int64_t offset = item->spooled_at;
    for (SlabCutter cut(in_file_order(stored)); cut.advance();) {
      const NDArray slab = slab_in(0, cut.shape(), stored.entry().dtype);
      reader.read(slab);
      offset = spool.write(offset, slab);
    }
  }
}

void ValueLoader::write_from_file(const Item& item, std::size_t& slabs_written) const {
  const StoredArray& stored = *stored_part(item.incoming());
  std::optional<StoredReader> reader;
  if (!spool_) reader.emplace(stored);
  std::int64_t offset = item.spooled_at;
  for (SlabCutter cut(in_file_order(stored)); cut.advance();) {
    const NDArray slab = slab_in(0, cut.shape(), stored.entry().dtype);
    if (reader) reader->read(slab);
    if (spool_) offset = spool_->read(offset, slab);
    for (const NDArray& copy : item.state->copies) {
      write_slab(slab, cut.slab_of(in_file_order(stored, copy)));
      ++slabs_written;
    }
  }
}

void ValueLoader::write_all_from_file(const std::vector<Item*>& items, std::string_view source) {
  constexpr int kAttempts = 3;
  for (const Item* item : items) {
    for (const Context context : item->contexts) DeviceCall(context).refuse_in_capture("load a file");
  }
  const std::deque<ReadLease> leases = keep_unchanged(*file_);
  if (!std::ranges::all_of(leases, &ReadLease::stops_writers)) fill_spool(items);
  std::size_t changed = 0;
  // Old values are gone. A net that is part old and part new must not seem to work.
  const auto give_up = [&](ErrorKind kind, const char* cause, int code) {
    for (const Item* item : std::span(items).first(changed)) {
      if (!is_floating(item->dtype)) continue;
      for (const NDArray& copy : item->state->copies) copy.detach() = NAN;
    }
    throw Error(
        kind,
        fmt::format("the load of {} passed its checks, but failed after it had overwritten {}, up to {}. Their "
                    "floats are NaN until a load succeeds: {}",
                    source, counted(changed, "parameter"), quote(items[changed - 1]->parameter.name()), cause),
        code);
  };
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::size_t slabs_written = 0;
    for (int attempt = 1; changed <= i; ++attempt) {
      const auto is_final = [&] {
        if (attempt < kAttempts) return false;
        changed += slabs_written > 0 ? 1 : 0;
        if (changed == 0) throw;
        return true;
      };
      try {
        write_from_file(*items[i], slabs_written);
        ++changed;
      } catch (const Error& error) {
        if (is_final()) give_up(error.kind(), error.what(), error.system_code());
      } catch (const std::bad_alloc&) {
        if (is_final()) give_up(ErrorKind::out_of_memory, "the host is out of memory", 0);
      }
    }
  }
}

void ValueLoader::load(std::string_view source) {
  const autograd::Pause pause;
  // All that takes memory comes before the first write.
  std::vector<Snapshot> states;
  std::vector<Item*> from_file;
  std::vector<std::pair<const Item*, NDArray>> from_memory;
  for (Item& item : items_) {
    const NDArray& array = item.incoming().array;
    states.push_back(changed_copy(snapshot_of(item.parameter), [&](ParameterImpl& state) {
      if (item.is_written_in_place()) return;
      state.dtype = item.dtype;
      state.contexts = item.contexts;
      item.values.defined() ? state.take(item.values) : state.adopt(array);
    }));
    if (!item.is_written_in_place()) continue;
    if (item.incoming().stored) {
      from_file.push_back(&item);
      continue;
    }
    // Arrays from memory may be other parameters' own, which an earlier write would change. On their way to
    // another context or dtype, others would need memory.
    const bool stays = array.context() == item.contexts[0];
    const bool is_direct =
        array.dtype() == item.dtype || (stays && is_floating(array.dtype()) && is_floating(item.dtype));
    const bool must_copy = !is_direct || !array.is_dense() || storage_of(array).holds_parameter;
    from_memory.emplace_back(&item, must_copy ? array.detach().astype(item.dtype) : array.detach());
  }
  if (!from_file.empty()) write_all_from_file(from_file, source);
  for (const auto& [item, values] : from_memory) {
    const std::vector<NDArray>& copies = item->state->copies;
    for (const NDArray& copy : copies) (&copy == copies.data() ? values : copies[0]).copyto(copy);
  }
  for (std::size_t i = 0; i < items_.size(); ++i) commit(items_[i].parameter, std::move(states[i]));
}

}  // namespace ndrt::detail
