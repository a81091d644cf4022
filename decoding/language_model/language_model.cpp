#include <ndrt/decoding/language_model.h>

#include <map>
#include <mutex>

#include "decoding/language_model/tables.h"

namespace ndrt {
namespace detail {

struct LanguageModelImpl {
  static LanguageModelImpl& of(const LanguageModel& model) { return *model.impl_; }

  explicit LanguageModelImpl(NgramTables read) : tables(std::move(read)), view(tables.view()) {}

  /// The unigrams, the back-offs and the n-grams.
  using DeviceTables = std::array<std::shared_ptr<Storage>, 3>;

  const NgramTables tables;
  const NgramView view;
  std::mutex mutex;
  std::map<int, DeviceTables> on_gpus;
};

namespace {

template <class T>
std::shared_ptr<Storage> upload_rows(const DeviceCall& call, const Rows<T>& rows) {
  const auto bytes = static_cast<std::int64_t>(rows.size() * sizeof(T));
  std::shared_ptr<Storage> storage = allocate(call, bytes);
  cuda::upload(call, storage->data, rows.begin(), bytes);
  return storage;
}

const LanguageModelImpl::DeviceTables& tables_on_gpu(LanguageModelImpl& model, const DeviceCall& call) {
  const int device = call.context().device_id();
  const std::lock_guard lock(model.mutex);
  if (!model.on_gpus.contains(device)) {
    call.refuse_in_capture("copy a language model to the GPU");
    const OwnPoolScope outlives_an_embedders_pool;
    LanguageModelImpl::DeviceTables copies = {upload_rows(call, model.tables.unigrams),
                                              upload_rows(call, model.tables.backoffs),
                                              upload_rows(call, model.tables.slots)};
    cuda::synchronize(call);
    model.on_gpus.emplace(device, std::move(copies));
  }
  return model.on_gpus.at(device);
}

}  // namespace

NgramView ngram_view(const LanguageModel& model, Context context) {
  LanguageModelImpl& impl = LanguageModelImpl::of(model);
  NgramView view = impl.view;
  if (!context.is_gpu()) return view;
  const DeviceCall call(context);
  const LanguageModelImpl::DeviceTables& tables = tables_on_gpu(impl, call);
  // So that the memory is not used again before this stream, or a graph that it captures, is done with it.
  for (const std::shared_ptr<Storage>& table : tables) call.reads(*table);
  view.unigrams = reinterpret_cast<const NgramScore*>(tables[0]->data);
  view.backoffs = reinterpret_cast<const NgramBackoff*>(tables[1]->data);
  view.ngrams.slots = reinterpret_cast<const NgramSlot*>(tables[2]->data);
  return view;
}

}  // namespace detail

LanguageModel LanguageModel::load(const std::filesystem::path& path) {
  const PlaceholderScope has_values(false);
  return LanguageModel(std::make_shared<detail::LanguageModelImpl>(detail::read_tables(detail::InputFile(path))));
}

LanguageModel LanguageModel::load(std::span<const std::byte> bytes) {
  const PlaceholderScope has_values(false);
  return LanguageModel(
      std::make_shared<detail::LanguageModelImpl>(detail::read_tables(detail::InputFile(bytes, nullptr))));
}

void LanguageModel::save(const std::filesystem::path& path) const {
  const PlaceholderScope has_values(false);
  detail::save_tables(path, impl_->tables);
}

void LanguageModel::save(std::ostream& stream) const {
  const PlaceholderScope has_values(false);
  detail::save_tables(stream, impl_->tables);
}

int LanguageModel::order() const { return impl_->tables.order; }

std::int32_t LanguageModel::num_words() const { return impl_->tables.vocabulary.size(); }

std::string_view LanguageModel::word(std::int32_t index) const {
  if (index < 0 || index >= num_words())
    detail::fail(ErrorKind::index, "there is no word {}: the language model has {}", index, num_words());
  return impl_->tables.vocabulary[index];
}

std::optional<std::int32_t> LanguageModel::find(std::string_view word) const {
  const std::int32_t index = impl_->tables.vocabulary.find(word);
  return index == detail::Vocabulary::kAbsent ? std::nullopt : std::optional(index);
}

double LanguageModel::score(std::string_view sentence, bool bos, bool eos) const {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  const detail::NgramView& view = impl_->view;
  detail::NgramState state = bos ? view.sentence_start : view.no_history;
  double total = 0;
  const auto add = [&](std::int32_t word) {
    const detail::NgramScore scored = view.score(state, word);
    total += scored.log10_probability;
    state = scored.next;
  };
  for (std::size_t start = sentence.find_first_not_of(kSpaces); start != std::string_view::npos;) {
    const std::size_t end = sentence.find_first_of(kSpaces, start);
    add(find(sentence.substr(start, end - start)).value_or(view.unknown_word));
    start = sentence.find_first_not_of(kSpaces, end);
  }
  if (eos) add(view.end_word);
  return total;
}

}  // namespace ndrt
