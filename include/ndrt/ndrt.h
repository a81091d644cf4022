#pragma once

#if __cplusplus < 202002L
#error "ndrt needs C++20: compile with -std=c++20"
#endif

#include <ndrt/data/recordio.h>
#include <ndrt/decoding/beam_search.h>
#include <ndrt/decoding/language_model.h>
#include <ndrt/gluon/block.h>
#include <ndrt/gluon/loss.h>
#include <ndrt/gluon/nn.h>
#include <ndrt/gluon/rnn.h>
#include <ndrt/gluon/rnn_cell.h>
#include <ndrt/gluon/trainer.h>
#include <ndrt/graph/graph.h>
#include <ndrt/graph/model.h>
#include <ndrt/graph/symbol.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/batch_norm.h>
#include <ndrt/ops/convolution.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/ctc.h>
#include <ndrt/ops/custom.h>
#include <ndrt/ops/detection.h>
#include <ndrt/ops/diagonal.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/group_norm.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/pooling.h>
#include <ndrt/ops/query.h>
#include <ndrt/ops/random.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/registry.h>
#include <ndrt/ops/resize.h>
#include <ndrt/ops/rnn.h>
#include <ndrt/ops/softmax.h>
#include <ndrt/ops/sort.h>
#include <ndrt/ops/updates.h>
#include <ndrt/ops/views.h>
#include <ndrt/params/files.h>
#include <ndrt/params/parameter_dict.h>
#include <ndrt/runtime/devices.h>
#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>
#include <ndrt/runtime/ndarray.h>
#include <ndrt/runtime/placeholder.h>
#include <ndrt/runtime/print.h>
#include <ndrt/runtime/warnings.h>
