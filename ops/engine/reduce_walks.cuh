#pragma once

// The ways in which a thread reads its share: see ReduceWalk. Each starts all the loads of a batch before it uses
// any.

#include "ops/engine/reduce_thread.cuh"

namespace ndrt::detail {

template <class Reducer>
__device__ __forceinline__ void ReducingThread<Reducer>::walk_elements(State& state, const In* in) const {
  const int lanes = r_.lanes;
  std::int64_t slot = begin_;
  if (r_.reduced.rank == 1) {
    constexpr int kBatches = sizeof(In) == 8 ? 2 : 4;
    const std::int64_t distance = lanes * r_.reduced.strides[0];
#pragma unroll 1
    for (; slot + (kBatches * kBatch - 1) * lanes < end_; slot += kBatches * kBatch * lanes) {
      const In* first = in + slot * r_.reduced.strides[0];
      Few<Compute<In>, kBatch> x[kBatches];
#pragma unroll
      for (int k = 0; k < kBatches * kBatch; ++k) x[k / kBatch].items[k % kBatch] = first[k * distance];
#pragma unroll
      for (int k = 0; k < kBatches; ++k) {
        state = reducer_.combine(state, state_of(reducer_, x[k], slot + k * kBatch * lanes, lanes));
      }
    }
  } else if (!r_.has_divisors) {
#pragma unroll 1
    for (; slot < end_; slot += lanes) {
      const Place place = r_.reduced.locate(slot);
      fold_one(state, in[place.offset], place.index);
    }
  }
#pragma unroll 1
  for (; slot < end_; slot += kBatch * lanes) {
    Place places[kBatch];
    In x[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) places[k] = locate(slot + k * lanes < end_ ? slot + k * lanes : slot);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) x[k] = in[places[k].offset];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (slot + k * lanes < end_) fold_one(state, x[k], places[k].index);
    }
  }
}

/// The slots are the whole packets. The first two lanes also take what lies before and after them.
template <class Reducer>
__device__ __forceinline__ void ReducingThread<Reducer>::walk_packets(State& state, const In* in) const {
  const int lanes = r_.lanes;
  const int head = (kPacket - misalignment(in)) % kPacket;
  const std::uint64_t rest = r_.reduced.count - head;
  const std::int64_t whole = rest / kPacket;

  const std::int64_t edge_index = head + (lane_ == 0 ? -1 : whole) * kPacket;
  const int edge_begin = lane_ == 0 ? kPacket - head : 0;
  const int edge_end = lane_ == 0 ? kPacket : static_cast<int>(rest % kPacket);
  const bool has_edge = lane_ < 2 && blockIdx.y == 0 && edge_begin < edge_end;
  Pack edge{};
  if (has_edge) edge = load_packet(in + edge_index, edge_begin, edge_end);

  std::int64_t index = head + begin_ * kPacket;
#pragma unroll 1
  for (auto left = static_cast<int>(smaller(end_, whole) - begin_); left > 0; left -= kBatch * lanes) {
    const auto* first = reinterpret_cast<const Pack*>(in + index);
    Pack packs[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) packs[k] = first[k * lanes < left ? k * lanes : 0];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k * lanes < left) fold_packet(state, packs[k], 0, kPacket, index + k * lanes * kPacket, 1);
    }
    index += kBatch * lanes * kPacket;
  }
  if (has_edge) fold_packet(state, edge, edge_begin, edge_end, edge_index, 1);
}

/// The slots are the packets that cover each run, whole or not.
template <class Reducer>
__device__ __forceinline__ void ReducingThread<Reducer>::walk_runs(State& state, const In* in) const {
  const int lanes = r_.lanes;
  const auto length = static_cast<int>(r_.reduced.extents[0]);
  const auto end = static_cast<int>(end_);
  const std::int64_t step = r_.reduced.steps[0];
#pragma unroll 1
  for (auto slot = static_cast<int>(begin_); slot < end; slot += kBatch * lanes) {
    Pack packs[kBatch];
    int starts[kBatch];
    std::int64_t indices[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      std::int64_t place = slot + k * lanes;
      const Place run = locate_run(place);
      starts[k] =
          slot + k * lanes < end ? static_cast<int>(place) * kPacket - misalignment(in + run.offset) : length;
      indices[k] = run.index + starts[k] * step;
      packs[k] = {};
      if (starts[k] < length) packs[k] = load_packet(in + run.offset + starts[k], -starts[k], length - starts[k]);
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (starts[k] < length) fold_packet(state, packs[k], -starts[k], length - starts[k], indices[k], step);
    }
  }
}

template <class Reducer>
__device__ __forceinline__ void ReducingThread<Reducer>::walk_parts(State& state, std::uint32_t output) const {
  const State* states = static_cast<const State*>(r_.partials) + output;
#pragma unroll 4
  for (int part = lane_; part < static_cast<int>(end_); part += r_.lanes) {
    state = reducer_.combine(state, states[part * r_.kept.size]);
  }
}

/// Narrow elements need more rows in flight to keep the memory busy. `Together` columns are read in one packet.
template <class Reducer>
template <int Together>
__device__ __forceinline__ void ReducingThread<Reducer>::fold_deep_batches(State* states,
                                                                           const std::int32_t* offsets, int& slot,
                                                                           int end) const {
  constexpr int kRows = 2 * kBatch;
  constexpr int kLoads = kColumnsPerThread / Together;
  const std::int64_t distance = r_.lanes * r_.reduced.strides[0];
  const In* row = input() + slot * r_.reduced.strides[0];
#pragma unroll 1
  for (; slot + (kRows - 1) * r_.lanes < end; slot += kRows * r_.lanes) {
    Few<Compute<In>, kRows> x[kColumnsPerThread];
#pragma unroll
    for (int k = 0; k < kRows; ++k, row += distance) {
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const auto pack = *reinterpret_cast<const Packet<In, Together>*>(row + offsets[load]);
#pragma unroll
        for (int i = 0; i < Together; ++i) x[load * Together + i].items[k] = pack.items[i];
      }
    }
#pragma unroll
    for (int c = 0; c < kColumnsPerThread; ++c) fold_some(states[c], x[c], 0, kRows, 0, 0);
  }
}

/// Returns whether it has written the outputs too.
template <class Reducer>
__device__ __forceinline__ bool ReducingThread<Reducer>::walk_columns() const {
  constexpr int kColumns = kColumnsPerThread;
  const int lanes = r_.lanes;
  const auto column = [&](int c) {
    return r_.is_aligned ? own_ * kColumns + c : own_ + c * r_.side_by_side.value();
  };
  State states[kColumns];
  std::int32_t offsets[kColumns];
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    const std::uint32_t output = first_output_ + column(c);
    const bool is_located = output < r_.kept.size && (c == 0 || !r_.is_aligned);
    offsets[c] = is_located ? offset_of(output, ReductionPlan::kInput) : 0;
    states[c] = reducer_.identity();
  }
  const int end = first_output_ + column(0) < r_.kept.size ? static_cast<int>(end_) : 0;
  auto slot = static_cast<int>(begin_);
  if constexpr (kIsLight<Reducer> && sizeof(In) < 4) {
    if (r_.reduced.rank == 1) {
      r_.is_aligned ? fold_deep_batches<kColumns>(states, offsets, slot, end)
                    : fold_deep_batches<1>(states, offsets, slot, end);
    }
  }
#pragma unroll 1
  for (; slot < end; slot += kBatch * lanes) {
    // A row that does not exist is read as the one before.
    const In* rows[kBatch];
    int count = 1;
    if (r_.reduced.rank == 1) {
      rows[0] = input() + slot * r_.reduced.strides[0];
#pragma unroll
      for (int k = 1; k < kBatch; ++k) {
        const bool exists = slot + k * lanes < end;
        rows[k] = exists ? rows[k - 1] + lanes * r_.reduced.strides[0] : rows[k - 1];
        count += exists;
      }
    } else {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        rows[k] = input() + locate(slot + (count - 1) * lanes).offset;
        if (k + 1 < kBatch && slot + (k + 1) * lanes < end) ++count;
      }
    }
    Few<Compute<In>, kBatch> x[kColumns];
    if (r_.is_aligned) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const auto pack = *reinterpret_cast<const Packet<In, kColumns>*>(rows[k] + offsets[0]);
#pragma unroll
        for (int c = 0; c < kColumns; ++c) x[c].items[k] = pack.items[c];
      }
    } else {
#pragma unroll
      for (int k = 0; k < kBatch * kColumns; ++k) {
        x[k % kColumns].items[k / kColumns] = rows[k / kColumns][offsets[k % kColumns]];
      }
    }
#pragma unroll
    for (int c = 0; c < kColumns; ++c) fold_some(states[c], x[c], 0, count, slot, lanes);
  }
  const bool is_alone = lanes == 1 && gridDim.y == 1 && !r_.is_aligned;
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    if (!is_alone) {
      shared_state(lane_, column(c)) = states[c];
    } else if (first_output_ + column(c) < r_.kept.size) {
      finish(first_output_ + column(c), states[c]);
    }
  }
  return is_alone;
}

template <class Reducer>
__device__ __forceinline__ void ReducingThread<Reducer>::walk_slabs() const {
  constexpr int kPerWord = 4 / sizeof(In);
  const int inner = r_.side_by_side.value();
  const int count = static_cast<int>(r_.reduced.count);
  const int outputs = smaller<std::uint32_t>(r_.outputs, r_.kept.size - first_output_);
  const In* in = input() + std::int64_t{first_output_} * count;
  const int skew = misalignment(in);
  const int end = skew + outputs * count;

  Pack packs[kSlabPacketsPerThread];
#pragma unroll
  for (int k = 0; k < kSlabPacketsPerThread; ++k) {
    const int start = (k * kReduceThreads + threadIdx.x) * kPacket;
    packs[k] = {};
    if (start < end) packs[k] = load_packet(in - skew + start, skew - start, end - start);
  }
  // A word is left free after every 32, so that runs of an even length do not start in the same banks.
#pragma unroll
  for (int k = 0; k < kSlabPacketsPerThread; ++k) {
    const unsigned word = 4 * (k * kReduceThreads + threadIdx.x);
    const auto words = bit_cast<Packet<unsigned, 4>>(packs[k]);
#pragma unroll
    for (int i = 0; i < 4; ++i) static_cast<unsigned*>(shared_)[word + word / 32 + i] = words.items[i];
  }
  __syncthreads();

#pragma unroll 1
  for (int own = threadIdx.x; own < outputs; own += kReduceThreads) {
    std::uint32_t slab = own;
    const unsigned first = skew + r_.side_by_side.peel(slab);
    unsigned at = first + slab * count * inner;
    State state = reducer_.identity();
#pragma unroll 1
    for (int i = 0; i < count; i += kBatch) {
      Few<Compute<In>, kBatch> x;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        x.items[k] = static_cast<const In*>(shared_)[at + at / (32 * kPerWord) * kPerWord];
        if (i + k + 1 < count) at += inner;
      }
      fold_some(state, x, 0, count - i, i, 1);
    }
    finish(first_output_ + own, state);
  }
}

}  // namespace ndrt::detail
