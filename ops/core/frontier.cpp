#include "ops/core/frontier.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/from_host.h>

#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

/// A total in half precision would soon stop growing.
constexpr std::size_t kMostNarrowUses = 2;

}  // namespace

bool is_exclusive(const NDArray& array) {
  const ArrayImpl& impl = ArrayImpl::of(array);
  const Storage& storage = *impl.storage;
  return !ArrayImpl::is_shared(array) && impl.storage.use_count() == 1 && impl.autograd == nullptr &&
         impl.view.is_dense() && !impl.view.is_placeholder() && !ArrayImpl::is_broadcast(impl.view) &&
         impl.view.size() * itemsize(impl.view.dtype()) == storage.bytes && !storage.is_borrowed &&
         !storage.read_only && !storage.address_was_lent;
}

NDArray& Frontier::total_for_one_more(const std::shared_ptr<Node>& node, std::size_t output) {
  Entry& entry = entries_[node->sequence];
  entry.node = node;
  entry.grads.resize(node->op == nullptr ? 1 : node->visible_outputs);
  NDArray& total = entry.grads[output];
  if (++entry.uses > kMostNarrowUses && total.defined()) total = widened(total);
  return total;
}

void Frontier::add(const std::shared_ptr<Node>& node, std::size_t output, NDArray grad) {
  NDArray& total = total_for_one_more(node, output);
  if (total.defined()) {
    const NDArray in_place = is_exclusive(total) ? total : NDArray();
    total = ndrt::add(total, grad, in_place);
  } else {
    total = std::move(grad);
  }
}

void Frontier::add_to_part(const Slot& input, const NDArray& grad,
                           const std::function<NDArray(const NDArray&)>& part_of) {
  NDArray& total = total_for_one_more(input.source, input.source_output);
  if (total.defined()) {
    if (!is_exclusive(total)) total = total.copy();
    part_of(total) += grad;
    return;
  }
  const bool is_whole = grad.size() == checked_size(input.shape);
  total = is_whole ? ndrt::empty(input.shape, input.context, input.dtype)
                   : zeros(input.shape, input.context, input.dtype);
  const NDArray part = part_of(total);
  if (is_whole && part.is_dense()) {
    total = reshape_exactly(grad, input.shape);
  } else {
    grad.copyto(part);
  }
}

Frontier::Entry Frontier::pop() {
  Entry entry = std::move(entries_.extract(entries_.begin()).mapped());
  Node& node = *entry.node;
  for (std::size_t i = 0; entry.uses > kMostNarrowUses && i < entry.grads.size(); ++i) {
    NDArray& total = entry.grads[i];
    if (total.defined())
      total = with_dtype(total, node.op == nullptr ? node.grad().dtype() : node.outputs[i].dtype);
  }
  return entry;
}

}  // namespace ndrt::detail
