#include <cstring>

#include "ops/engine/on_gpu.cuh"
#include "ops/internal/promotion.h"
#include "ops/joining/assemble.cuh"
#include "ops/joining/pad.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {

/// A small plan in 32 bits.
struct SmallPadPlan {
  /// Positions are counted in the result if `in_result`, and otherwise in the data.
  SmallPadPlan(const PadPlan& plan, bool in_result) : rank(plan.rank) {
    for (int axis = 0; axis < PadPlan::kFewAxes; ++axis) {
      const auto [extent, before, padded, mode] = plan.axes[axis];
      axes[axis] = {static_cast<int>(extent), static_cast<int>(before), static_cast<int>(padded), mode};
      divisors[axis] = Divisor(static_cast<std::uint32_t>(in_result ? padded : extent));
      strides[axis] = plan.strides[axis];
    }
  }

  int rank;
  PadAxis<int> axes[PadPlan::kFewAxes];
  Divisor divisors[PadPlan::kFewAxes];
  std::int64_t strides[PadPlan::kFewAxes];
};

/// The source of assemble_kernel. Its rows are dense.
template <class Element>
struct PaddedRows {
  SmallPadPlan plan;
  const Element* data;
  Element constant;

  /// Null for a row of the constant.
  __device__ const Element* row_at(std::uint32_t row) const {
    const Element* first = data;
    bool exists = true;
#pragma unroll
    for (int axis = 1; axis < PadPlan::kFewAxes; ++axis) {
      if (axis >= plan.rank) break;
      const int source = plan.axes[axis].source(plan.divisors[axis].peel(row));
      exists &= source >= 0;
      first += source * plan.strides[axis];
    }
    return exists ? first : nullptr;
  }

  template <class Word>
  __device__ Assembled<Word> load(std::uint32_t row, int column, int wanted) const {
    constexpr int kLength = kAssembledLength<Word>;
    const PadAxis<int>& axis = plan.axes[0];
    const Word* from = row_at(row);
    const int at = column - axis.before;
    if (from != nullptr && at >= 0 && at + kLength <= axis.extent) return load_stretch(from + at, 1);
    // Found ahead, so that threads which reach the end of their rows at different elements do it together.
    const Word* next = row_at(++row);
    Assembled<Word> pack;
#pragma unroll
    for (int k = 0; k < kLength; ++k) {
      const int source = axis.source(column);
      pack.items[k] = from != nullptr && source >= 0 && k < wanted ? from[source] : constant;
      if (++column == axis.padded) {
        column = 0;
        from = next;
        if (k + 1 + axis.padded < kLength) next = row_at(++row);
      }
    }
    return pack;
  }
};

/// For any plan and any width of element.
struct PadElement {
  PadPlan plan;
  const std::byte* data;
  std::byte* out;
  int width;
  std::uint64_t constant;

  template <class Word>
  __device__ void write(std::int64_t i, bool exists, std::int64_t offset) const {
    reinterpret_cast<Word*>(out)[i] =
        exists ? reinterpret_cast<const Word*>(data)[offset] : static_cast<Word>(constant);
  }

  __device__ void operator()(std::int64_t i) const {
    std::int64_t offset;
    const bool exists = plan.locate(i, 0, offset);
    switch (width) {
      case 1: return write<std::uint8_t>(i, exists, offset);
      case 2: return write<std::uint16_t>(i, exists, offset);
      case 4: return write<std::uint32_t>(i, exists, offset);
      default: return write<std::uint64_t>(i, exists, offset);
    }
  }
};

void pad_on_gpu(const KernelCall& call, const PadPlan& plan, const void* constant) {
  const ArrayView& out = call.output();
  const std::byte* data = address(call.input(0));
  visit_word(out.dtype(), [&]<class Word>(Word value) {
    std::memcpy(&value, constant, sizeof(Word));
    if (!plan.is_small() || (plan.strides[0] != 1 && plan.axes[0].extent > 1)) {
      return OnGpu::for_each(call, plan.size, PadElement{plan, data, address(out), sizeof(Word), value});
    }
    const SmallPadPlan small(plan, true);
    assemble<Word>(call.stream(),
                   {address(out), small.divisors[0], small.divisors[0].value(), static_cast<int>(plan.size)},
                   PaddedRows<Word>{small, reinterpret_cast<const Word*>(data), value});
  });
}

/// Adds up the gradients of an element's copies.
template <class T>
struct UnpadElement {
  SmallPadPlan plan;
  const T* grad;
  T* out;

  template <int Axis>
  __device__ void add_copies(Compute<T>& total, const int (&at)[PadPlan::kFewAxes], int outer) const {
    const auto visit = [&](int position) {
      const int index = outer * plan.axes[Axis].padded + position;
      if constexpr (Axis == 0) {
        total += grad[index];
      } else {
        add_copies<Axis - 1>(total, at, index);
      }
    };
    plan.axes[Axis].for_each_copy(at[Axis], visit);
  }

  __device__ void operator()(std::int64_t i) const {
    auto rest = static_cast<std::uint32_t>(i);
    int at[PadPlan::kFewAxes];
#pragma unroll
    for (int axis = 0; axis + 1 < PadPlan::kFewAxes; ++axis) at[axis] = plan.divisors[axis].peel(rest);
    at[PadPlan::kFewAxes - 1] = rest;
    Compute<T> total = 0;
    add_copies<PadPlan::kFewAxes - 1>(total, at, 0);
    out[i] = T(total);
  }
};

void unpad_on_gpu(const KernelCall& call, const PadPlan& plan) {
  const ArrayView& out = call.output();
  visit_domain<Domain::real>(out.dtype(), [&]<class T>(T) {
    OnGpu::for_each(call, out.size(), UnpadElement<T>{{plan, false}, call.input(0).data<T>(), out.data<T>()});
  });
}

}  // namespace ndrt::detail
