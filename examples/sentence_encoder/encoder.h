#pragma once

// BERT's forward pass, with the mean pooling of sentence-transformers/all-MiniLM-L6-v2.

#include <ndrt/ndrt.h>

#include <algorithm>
#include <cmath>

class Encoder {
 public:
  using NDArray = ndrt::NDArray;
  using Sentences = std::vector<std::vector<int>>;

  Encoder(const std::filesystem::path& safetensors, ndrt::Context context)
      : weights_(ndrt::load(safetensors, context)), context_(context) {}

  /// A vector of length 1 for each list of tokens.
  NDArray operator()(const Sentences& sentences) const {
    // All tokens lie in one list, so that only attention spends time on padding.
    const std::size_t longest = std::ranges::max(sentences, {}, &std::vector<int>::size).size();
    std::vector<int> tokens;
    std::vector<int> positions;
    std::vector<int> cells;                                           // Each token's place in a padded batch.
    Sentences rows(sentences.size(), std::vector<int>(longest, -1));  // Each such place's token, or -1.
    for (std::size_t i = 0; i < sentences.size(); ++i) {
      for (std::size_t j = 0; j < sentences[i].size(); ++j) {
        rows[i][j] = static_cast<int>(tokens.size());
        tokens.push_back(sentences[i][j]);
        positions.push_back(static_cast<int>(j));
        cells.push_back(static_cast<int>(i * longest + j));
      }
    }
    const NDArray is_token = ndrt::array(rows, context_) >= 0;
    const Batch batch{.rows = ndrt::maximum(ndrt::array(rows, context_), 0),
                      .cells = ndrt::array(cells, context_),
                      .mask = ndrt::where(is_token, 0.F, -INFINITY).expand_dims(1).expand_dims(1)};

    NDArray x = weights_["embeddings.word_embeddings.weight"].take(ndrt::array(tokens)) +
                weights_["embeddings.position_embeddings.weight"].take(ndrt::array(positions)) +
                weights_["embeddings.token_type_embeddings.weight"][0];
    x = norm(x, "embeddings");
    for (int i = 0; i < kLayers; ++i) {
      const std::string layer = "encoder.layer." + std::to_string(i);
      x = add_and_norm(x, attend(x, batch, layer + ".attention.self"), layer + ".attention.output");
      x = add_and_norm(x, ndrt::gelu(dense(x, layer + ".intermediate.dense")), layer + ".output");
    }
    return ndrt::l2_normalization((x.take(batch.rows) * is_token.expand_dims(2)).sum(1));
  }

 private:
  static constexpr int kLayers = 6;
  static constexpr int kHeads = 12;

  struct Batch {
    NDArray rows, cells, mask;
  };

  NDArray dense(const NDArray& x, const std::string& name) const {
    return ndrt::fully_connected(x, weights_[name + ".weight"], weights_[name + ".bias"]);
  }

  NDArray norm(const NDArray& x, const std::string& name) const {
    return ndrt::layer_norm(x, weights_[name + ".LayerNorm.weight"], weights_[name + ".LayerNorm.bias"],
                            {.eps = 1e-12});
  }

  NDArray add_and_norm(const NDArray& x, const NDArray& hidden, const std::string& name) const {
    return norm(dense(hidden, name + ".dense") += x, name);
  }

  NDArray attend(const NDArray& x, const Batch& batch, const std::string& name) const {
    const auto heads = [&](const char* part) {  // Batch, head, position, feature.
      return dense(x, name + part).take(batch.rows).reshape(0, 0, kHeads, -1).swapaxes(1, 2);
    };
    const NDArray queries = heads(".query");
    const NDArray scores = queries.matmul(heads(".key").swapaxes(2, 3)) += batch.mask;
    ndrt::softmax(scores, {.temperature = std::sqrt(queries.shape(-1))}, scores);
    return scores.matmul(heads(".value")).swapaxes(1, 2).reshape(-1, x.shape(1)).take(batch.cells);
  }

  ndrt::NamedArrays weights_;
  ndrt::Context context_;
};
