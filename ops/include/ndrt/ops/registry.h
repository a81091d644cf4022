#pragma once

#include <ndrt/ops/op.h>

#include <string_view>

namespace ndrt {

/// Adds a copy of `op` for good, and returns it. Throws if its name or an alias is taken.
NDRT_API const OpDef& register_op(const OpDef& op);

/// By name or alias. Throws, suggesting the nearest name, if there is none.
NDRT_API const OpDef& find_op(std::string_view name);

/// Every registered op, sorted by name.
NDRT_API std::vector<const OpDef*> list_ops();

/// The default of each attribute that has a default.
NDRT_API Attrs default_attrs(const OpDef& op);

/// Runs any op by name: `invoke("softmax", {x}, {{"axis", -1}})`. If `out` is defined, the result goes there.
NDRT_API NDArray invoke(std::string_view name, Arrays inputs, const Attrs& attrs = {}, const NDArray& out = {});

/// `invoke` for an op with several outputs.
NDRT_API std::vector<NDArray> invoke_all(std::string_view name, Arrays inputs, const Attrs& attrs = {},
                                         Arrays out = {});

}  // namespace ndrt
