#include "c_api/src/boundary.h"
#include "c_api/src/language_model.h"

using namespace ndrt;
using namespace ndrt::detail::c;

namespace {

const LanguageModel& model_of(const ndrt_language_model* handle) { return present(handle, "model").model; }

}  // namespace

ndrt_status ndrt_language_model_load(const char* path, ndrt_language_model** model) {
  return give(__func__, model, [&] { return new ndrt_language_model{LanguageModel::load(text_of(path, "path"))}; });
}

ndrt_status ndrt_language_model_save(const ndrt_language_model* model, const char* path) {
  return guarded(__func__, [&] { model_of(model).save(text_of(path, "path")); });
}

ndrt_status ndrt_language_model_order(const ndrt_language_model* model, int32_t* order) {
  return guarded(__func__, [&] { present(order, "order") = model_of(model).order(); });
}

ndrt_status ndrt_language_model_num_words(const ndrt_language_model* model, int32_t* count) {
  return guarded(__func__, [&] { present(count, "count") = model_of(model).num_words(); });
}

ndrt_status ndrt_language_model_word(const ndrt_language_model* model, int32_t index, const char** word,
                                     size_t* size) {
  return guarded(__func__, [&] {
    const std::string_view text = model_of(model).word(index);
    present(size, "size") = text.size();
    present(word, "word") = text.data();
  });
}

ndrt_status ndrt_language_model_find(const ndrt_language_model* model, const char* word, int32_t* index) {
  return guarded(__func__,
                 [&] { present(index, "index") = model_of(model).find(text_of(word, "word")).value_or(-1); });
}

ndrt_status ndrt_language_model_score(const ndrt_language_model* model, const char* sentence, uint32_t flags,
                                      double* log10_probability) {
  return guarded(__func__, [&] {
    check_flags(flags, NDRT_SCORE_NO_BOS | NDRT_SCORE_NO_EOS);
    present(log10_probability, "log10_probability") = model_of(model).score(
        text_of(sentence, "sentence"), (flags & NDRT_SCORE_NO_BOS) == 0, (flags & NDRT_SCORE_NO_EOS) == 0);
  });
}

void ndrt_language_model_free(ndrt_language_model* model) { delete model; }
