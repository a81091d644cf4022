#pragma once

#include <ndrt/runtime/context.h>
#include <ndrt/runtime/dtype.h>
#include <ndrt/runtime/error.h>
#include <ndrt/runtime/index.h>
#include <ndrt/runtime/shape.h>
#include <ndrt/runtime/strided_view.h>

#include <atomic>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <variant>
#include <vector>

namespace ndrt {

class NDArray;
class Operand;
class RowIterator;
class Selection;
struct NormOptions;
struct ReduceOptions;
struct VarOptions;

/// One entry of a subscript that may also hold masks and arrays of indices.
using SubscriptEntry = std::variant<Index, NDArray>;

namespace detail {
struct ArrayImpl;
inline Operand lend(const NDArray& array);
}  // namespace detail

/// What backward does with a leaf's gradient: replace it, add to it, or compute none.
enum class GradReq { write, add, null };

/// A shared handle to a strided view of some storage. Copying the handle copies no elements, and `const`
/// applies to the handle alone. Every member but `defined` throws on a default-constructed handle.
class NDRT_API NDArray {
 public:
  NDArray() = default;
  NDArray(const NDArray&) = default;
  NDArray(NDArray&&) noexcept = default;
  ~NDArray() = default;

  /// Assigning to a variable rebinds it.
  NDArray& operator=(const NDArray&) & = default;
  NDArray& operator=(NDArray&&) & noexcept = default;
  /// Assigning to a temporary, as in `x[i] = y` or `x[i] = 0`, writes through to its elements.
  NDArray& operator=(const Operand& source) &&;

  bool defined() const { return impl_ != nullptr; }
  const Shape& shape() const&;
  /// A temporary array gives a copy of its shape, since a reference would dangle.
  Shape shape() const&& { return shape(); }
  /// One extent. A negative axis counts from the end.
  std::int64_t shape(std::int64_t axis) const { return shape()[axis]; }
  /// In elements. They may be zero or negative.
  const Shape& strides() const&;
  Shape strides() const&& { return strides(); }
  int ndim() const;
  std::int64_t size() const;
  std::int64_t nbytes() const { return size() * itemsize(dtype()); }
  DType dtype() const;
  Context context() const;
  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const;
  /// False for read-only memory, for a broadcast and its views, and wherever elements share memory.
  bool is_writable() const;

  /// The elements' address on the array's context, valid in the order of the current stream. Throws unless
  /// the array is dense and of type T, and is not known to be spoiled by a bad value.
  template <Element T>
  const T* data() const {
    return static_cast<const T*>(dense_address(dtype_of<T>, false));
  }

  /// `data` for writing. Autograd and the streams take the call for the write, so call it again before each write.
  template <Element T>
  T* mutable_data() const {
    return static_cast<T*>(dense_address(dtype_of<T>, true));
  }

  /// Typed access to the elements of an array on the CPU, in any layout: `x.accessor<const float, 2>()(i, j)`.
  /// Unless T is const, the call counts as a write, as `mutable_data` does. The view does not keep the array alive.
  template <Element T, int Rank>
  StridedView<T, Rank> accessor() const {
    void* address = host_address(dtype_of<T>, Rank, !std::is_const_v<T>);
    return {static_cast<T*>(address), shape().begin(), strides().begin()};
  }

  /// The only element, converted to T.
  template <Element T>
  T item() const {
    T value{};
    read(&value, dtype_of<T>, 1);
    return value;
  }

  /// All elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const auto flags = std::make_unique<bool[]>(static_cast<std::size_t>(size()));
      read(flags.get(), DType::bool_, size());
      return std::vector<bool>(flags.get(), flags.get() + size());
    } else {
      std::vector<T> values(static_cast<std::size_t>(size()));
      read(values.data(), dtype_of<T>, size());
      return values;
    }
  }

  /// Waits for the work that writes this array, and throws if a bad value has spoiled it.
  void wait_to_read() const;

  // The members below compute or record, so ops/ defines them.

  /// A view.
  NDArray operator[](const Index& index) const;
  NDArray operator[](std::initializer_list<Index> indices) const;

  /// A copy of the slices that a bool mask over the first axes, or indices along the first, select. Assigning to
  /// it writes to those slices.
  Selection operator[](const NDArray& selector) const;
  /// The same for arrays beside integers and slices, as in NumPy: `x[{Slice{}, indices}]`. It is a template so that
  /// a list without arrays prefers the overload above.
  template <class = void>
  Selection operator[](std::initializer_list<SubscriptEntry> entries) const;

  /// The views along the first axis: `for (auto row : x)`.
  RowIterator begin() const;
  RowIterator end() const;

  // Each of these is the function of its name, with this array as the first argument.

  NDArray reshape(const Shape& shape) const;
  template <std::integral... Extents>
    requires(sizeof...(Extents) > 0)
  NDArray reshape(Extents... extents) const {
    return reshape(Shape{static_cast<std::int64_t>(extents)...});
  }
  NDArray transpose(const Axes& axes = {}) const;
  NDArray swapaxes(std::int64_t dim1, std::int64_t dim2) const;
  NDArray expand_dims(std::int64_t axis) const;
  NDArray squeeze(const Axes& axes = {}) const;
  NDArray flatten() const;
  NDArray flip(const Axes& axes = {}) const;
  NDArray broadcast_to(const Shape& shape) const;
  NDArray tile(const Shape& reps) const;
  NDArray repeat(std::int64_t repeats, std::optional<std::int64_t> axis = std::nullopt) const;
  NDArray tril(std::int64_t k = 0) const;
  NDArray triu(std::int64_t k = 0) const;

#define NDRT_REDUCTION(name, Options)                               \
  NDArray name(const Axes& axes = {}, bool keepdims = false) const; \
  NDArray name(const Axes& axes, const Options& options) const;
  NDRT_REDUCTION(sum, ReduceOptions)
  NDRT_REDUCTION(mean, ReduceOptions)
  NDRT_REDUCTION(prod, ReduceOptions)
  NDRT_REDUCTION(min, ReduceOptions)
  NDRT_REDUCTION(max, ReduceOptions)
  NDRT_REDUCTION(argmin, ReduceOptions)
  NDRT_REDUCTION(argmax, ReduceOptions)
  NDRT_REDUCTION(logsumexp, ReduceOptions)
  NDRT_REDUCTION(all, ReduceOptions)
  NDRT_REDUCTION(any, ReduceOptions)
  NDRT_REDUCTION(var, VarOptions)
  NDRT_REDUCTION(std, VarOptions)
  NDRT_REDUCTION(norm, NormOptions)
#undef NDRT_REDUCTION
  NDArray cumsum(std::optional<std::int64_t> axis = std::nullopt) const;
  NDArray sort(std::int64_t axis = -1) const;
  NDArray argsort(std::int64_t axis = -1) const;
  NDArray softmax(std::int64_t axis = -1) const;
  NDArray log_softmax(std::int64_t axis = -1) const;

  NDArray abs() const;
  NDArray sign() const;
  NDArray square() const;
  NDArray sqrt() const;
  NDArray rsqrt() const;
  NDArray exp() const;
  NDArray log() const;
  NDArray sin() const;
  NDArray cos() const;
  NDArray tanh() const;
  NDArray sigmoid() const;
  NDArray relu() const;
  NDArray floor() const;
  NDArray ceil() const;
  NDArray round() const;
  NDArray isnan() const;
  NDArray isinf() const;
  NDArray power(const Operand& exponent) const;
  NDArray clip(const Operand& a_min, const Operand& a_max) const;
  NDArray matmul(const NDArray& other) const;
  NDArray dot(const NDArray& other) const;
  NDArray take(const NDArray& indices, std::int64_t axis = 0) const;

  /// A dense copy of another dtype.
  NDArray astype(DType dtype) const;
  /// A dense copy.
  NDArray copy() const;
  /// This array if it is dense, else a dense copy.
  NDArray contiguous() const;
  /// This array if it is on `context`, else a copy there.
  NDArray as_in_context(Context context) const;
  /// A copy on `context`.
  NDArray copyto(Context context) const;
  /// Writes into `destination`, of the same shape and on any context, converting to its dtype.
  void copyto(const NDArray& destination) const;

  /// Makes this array a leaf with a gradient of zeros, and forgets how it was computed.
  void attach_grad(GradReq grad_req = GradReq::write) const;
  /// A leaf's gradient. Not `defined` for any other array.
  NDArray grad() const;
  /// autograd::backward from this array.
  void backward() const;
  /// The same elements without their history.
  NDArray detach() const;

 private:
  friend struct detail::ArrayImpl;
  friend Operand detail::lend(const NDArray& array);

  void* dense_address(DType dtype, bool for_writing) const;
  void* host_address(DType dtype, int rank, bool for_writing) const;
  Selection select(std::span<const SubscriptEntry> entries) const;
  void read(void* destination, DType dtype, std::int64_t count) const;

  std::shared_ptr<detail::ArrayImpl> impl_;
};

/// An array or a plain number. As in PyTorch, a number does not widen an array's dtype within its category.
class NDRT_API Operand : public NDArray {
 public:
  Operand(const NDArray& array) : NDArray(array) {}
  template <Element T>
  Operand(T number) : NDArray(wrap(&number, dtype_of<T>)) {}

 private:
  static NDArray wrap(const void* number, DType dtype);
};

namespace detail {

/// How many threads are in a PlaceholderScope. While none is, an op need not look at its own thread's state.
extern NDRT_API std::atomic<int> placeholder_threads;

/// A handle that does not own its array, so that a copy takes no atomic operation. Use it only as the input of an
/// op with kernels: such an op never keeps its inputs' handles. A trace does, so it gets one that owns.
inline Operand lend(const NDArray& array) {
  if (placeholder_threads.load(std::memory_order_relaxed) != 0) return array;
  NDArray lent;
  lent.impl_ = std::shared_ptr<ArrayImpl>(std::shared_ptr<void>(), array.impl_.get());
  return lent;
}

template <Element T>
Operand lend(T number) {
  return number;
}

}  // namespace detail

/// What `x[mask]` and `x[indices]` give.
class NDRT_API Selection : public NDArray {
 public:
  Selection(const Selection&) = default;
  ~Selection() = default;

  /// Writes to the array that was indexed. If an index repeats, its last value stays.
  Selection& operator=(const Operand& source) &&;
  Selection& operator=(const Selection& source) && { return std::move(*this) = Operand(source); }
  Selection& operator=(const NDArray& array) & {
    NDArray::operator=(array);
    return *this;
  }

  // On the copy these would do nothing. Write `x[mask] = x[mask] + 1`, or use scatter_add.
  void operator+=(const Operand&) && = delete;
  void operator-=(const Operand&) && = delete;
  void operator*=(const Operand&) && = delete;
  void operator/=(const Operand&) && = delete;
  void operator%=(const Operand&) && = delete;

 private:
  friend class NDArray;

  Selection(const NDArray& values, NDArray base, std::span<const SubscriptEntry> entries)
      : NDArray(values), base_(std::move(base)), entries_(entries.begin(), entries.end()) {}

  NDArray base_;
  std::vector<SubscriptEntry> entries_;
};

template <class>
Selection NDArray::operator[](std::initializer_list<SubscriptEntry> entries) const {
  return select(entries);
}

class RowIterator {
 public:
  using value_type = NDArray;
  using difference_type = std::int64_t;
  using iterator_category = std::input_iterator_tag;
  using iterator_concept = std::forward_iterator_tag;

  RowIterator() = default;
  RowIterator(NDArray array, std::int64_t row) : array_(std::move(array)), row_(row) {}

  NDArray operator*() const { return array_[row_]; }
  RowIterator& operator++() {
    ++row_;
    return *this;
  }
  RowIterator operator++(int) { return {array_, row_++}; }
  bool operator==(const RowIterator& other) const { return row_ == other.row_; }

 private:
  NDArray array_;
  std::int64_t row_ = 0;
};

/// As MXNet prints an array: a newline, the values as NumPy lays them out, then `<NDArray 2x3 @gpu(0)>`.
/// A 0-d array takes one line. Printing never throws: a failure is described in the text, and so is a bad value
/// that spoiled the array.
NDRT_API std::string to_string(const NDArray& array);
NDRT_API std::ostream& operator<<(std::ostream& out, const NDArray& array);

}  // namespace ndrt

/// `size` counts elements, and the range is of rows.
template <std::derived_from<ndrt::NDArray> Array>
inline constexpr bool std::ranges::disable_sized_range<Array> = true;
