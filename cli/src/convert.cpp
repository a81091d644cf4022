#include <algorithm>
#include <iostream>

#include "cli/src/commands.h"
#include "cli/src/progress_bar.h"
#include "gluon/internal/optimizer_records.h"
#include "ops/internal/promotion.h"
#include "params/internal/files/loading.h"
#include "params/internal/files/saving.h"
#include "params/internal/name_pattern.h"
#include "params/internal/narrowing.h"

namespace ndrt::detail::cli {
namespace {

/// What an array is to a trainer, by the tag that starts its name.
enum class Role { other, setting, weight, state };

std::string_view tag_of(std::string_view name) { return name.substr(0, name.find(':') + 1); }

/// Nearly every safetensors file notes which framework wrote it, and dropping that note loses nothing.
bool is_framework_note(const FileMetadata::value_type& item) {
  constexpr std::string_view kFrameworks[] = {"pt", "tf", "flax", "np", "mlx"};
  return item.first == "format" && std::ranges::count(kFrameworks, item.second) > 0;
}

/// Works out what is to be written, and collects all that would be lost.
class Converter {
 public:
  Converter(const ConvertRequest& request, const FileLimits& limits)
      : request_(request),
        file_(request.in, limits),
        chosen_(choose(file_, request.naming)),
        is_checkpoint_(std::ranges::count(file_.entries, std::string_view(kVersionName), &FileEntry::name) > 0),
        format_(format_to_write(request.out, request.options)) {
    if (format_ == FileFormat::mxnet && !request.options.format &&
        std::filesystem::path(request.out).extension() != ".params") {
      fail(ErrorKind::value,
           "the name {} does not tell the format: end it in .params, .npz, .npy or .safetensors, or give --format",
           quote(request.out));
    }
    outgoing_ = {.has_names = file_.has_names || chosen_.is_renamed, .options = request.options};
    take_entries();
    take_metadata();
    if (request.dtype) give_dtype(*request.dtype);
    if (is_checkpoint_) note_harm_to_checkpoint();
    note_what_is_no_array();
    note_arrays_dropped_in_place();
  }

  void write() {
    const EntryBuffer buffer(file_, indices_);
    // Nearly every model has a few weights that round to 0.
    const Underflow underflow = replaces_source() ? Underflow::is_loss : Underflow::is_loss_if_all_are_tiny;
    ProgressBar progress("converting");
    for (std::size_t i = 0; i < indices_.size(); ++i) progress.expect(outgoing_.entries[i], narrows(i) ? 2 : 1);
    for (std::size_t i = 0; i < indices_.size(); ++i) {
      if (!narrows(i)) continue;
      const NDArray array = buffer.load(indices_[i]);
      const DType dtype = outgoing_.entries[i].dtype;
      if (const LostValues lost = lost_values(array, dtype, underflow); lost.count > 0)
        losses_.push_back(fmt::format("{} has {}", quote(file_.label(indices_[i])), lost.describe(dtype)));
      progress.advance(array.size());
    }
    if (!losses_.empty() && !request_.force) refuse();
    outgoing_.on_slab = [&](std::size_t, const NDArray& slab) { progress.advance(slab.size()); };
    outgoing_.fetch = [&](std::size_t i) { return buffer.load(indices_[i]); };
    write_file(request_.out, outgoing_);
  }

  void report() const {
    for (const std::string& loss : losses_) std::cerr << "ndrt: warning: " << loss << '\n';
    if (request_.out == kStandardStream) return;
    std::cout << fmt::format("wrote {} to {} ({})\n", counted(indices_.size(), "array"), printable(request_.out),
                             to_string(format_));
  }

 private:
  bool narrows(std::size_t i) const {
    return can_lose_values(file_.entries[indices_[i]].dtype, outgoing_.entries[i].dtype);
  }

  bool replaces(const InputFile& input) const {
    std::error_code absent;
    return input.is_on_disk() && std::filesystem::equivalent(input.path(), request_.out, absent);
  }

  bool replaces_source() const {
    return replaces(file_.input) ||
           std::ranges::any_of(file_.shards, [&](const InputFile& shard) { return replaces(shard); });
  }

  Role role_of(std::size_t index) const {
    const std::string_view tag = is_checkpoint_ ? tag_of(file_.entries[index].name) : "";
    if (tag == "trainer:" || tag == "updates:") return Role::setting;
    if (tag.empty() || tag == "extra:") return Role::other;
    return tag == "arg:" ? Role::weight : Role::state;  // Each optimizer names its own states.
  }

  /// Whether the result is meant for a trainer too, and is not just some of its arrays.
  bool keeps_settings() const {
    return std::ranges::any_of(indices_, [&](std::size_t index) { return role_of(index) == Role::setting; });
  }

  void take_entries() {
    for (std::size_t i = 0; i < chosen_.indices.size(); ++i) {
      const std::size_t index = chosen_.indices[i];
      const FileEntry& entry = file_.entries[index];
      if (is_foreign(entry)) {
        losses_.push_back(fmt::format("{} is left out: {}", quote(file_.label(index)), describe_foreign(entry)));
        continue;
      }
      indices_.push_back(index);
      outgoing_.entries.emplace_back(entry).name = chosen_.names[i];
    }
  }

  void take_metadata() {
    if (format_ == FileFormat::safetensors) {
      outgoing_.options.metadata.insert(file_.metadata.begin(), file_.metadata.end());
    } else if (!std::ranges::all_of(file_.metadata, is_framework_note)) {
      losses_.emplace_back("the metadata is left out: only safetensors has it");
    }
  }

  void give_dtype(DType dtype) {
    const bool is_for_trainer = keeps_settings();
    bool is_used = false;
    bool casts_training = false;
    for (std::size_t i = 0; i < indices_.size(); ++i) {
      FileEntry& entry = outgoing_.entries[i];
      if (!entry.defined || entry.dtype == DType::bool_ || is_floating(entry.dtype) != is_floating(dtype)) continue;
      is_used = true;
      const Role role = role_of(indices_[i]);
      if (role == Role::setting) continue;
      casts_training |= is_for_trainer && role != Role::other && entry.dtype != dtype;
      // A trainer keeps its states in float32 at least.
      const DType given = is_for_trainer && role == Role::state ? widened(dtype) : dtype;
      entry.nbytes = entry.nbytes / itemsize(entry.dtype) * itemsize(given);
      entry.dtype = given;
    }
    if (!is_used) {
      fail(ErrorKind::value, "{} is given to the {} arrays only, and there are none", dtype,
           is_floating(dtype) ? "floating" : "integer");
    }
    if (casts_training)
      losses_.emplace_back(
          "the checkpoint does not resume as it was in another dtype; --select '^arg:' takes its weights alone");
  }

  /// A trainer needs all its arrays, each with its tag, and the arrays of one parameter must share a name.
  void note_harm_to_checkpoint() {
    if (!keeps_settings() && !replaces(file_.input)) return;
    std::map<std::size_t, std::string_view> new_names;
    for (std::size_t i = 0; i < indices_.size(); ++i) new_names[indices_[i]] = outgoing_.entries[i].name;
    std::map<std::string_view, std::string_view> parameters;
    for (std::size_t index = 0; index < file_.entries.size(); ++index) {
      const std::string_view name = file_.entries[index].name;
      const std::string_view tag = tag_of(name);
      const auto found = new_names.find(index);
      bool is_sound = found == new_names.end() ? tag == "extra:" : found->second.starts_with(tag);
      if (is_sound && tag == "trainer:") {
        is_sound = found->second == name;
      } else if (is_sound && tag != "extra:") {
        const std::string_view parameter = found->second.substr(tag.size());
        is_sound = parameters.emplace(name.substr(tag.size()), parameter).first->second == parameter;
      }
      if (is_sound) continue;
      return losses_.push_back(fmt::format("the checkpoint cannot be loaded by a trainer with {} {}", quote(name),
                                           found == new_names.end() ? "left out" : "renamed so"));
    }
  }

  void note_what_is_no_array() {
    const NamePattern selection(request_.naming.select.value_or(""));
    for (const std::string& name : file_.other_members) {
      if (replaces(file_.input) || selection.is_found_in(name))
        losses_.push_back(fmt::format("the member {} is left out: it is not an array", quote(name)));
    }
    const bool can_have_tail = file_.format == FileFormat::mxnet || file_.format == FileFormat::npy;
    if (can_have_tail && (file_.is_followed_by_another() || (replaces(file_.input) && file_.input.remaining() > 0)))
      losses_.emplace_back("what follows the end of the file is left out");
    if (file_.shards.size() > 1 && replaces_source())
      losses_.push_back(
          fmt::format("the model in shards is broken, since {} is a part of it", quote(request_.out)));
  }

  void note_arrays_dropped_in_place() {
    const std::size_t dropped = file_.entries.size() - chosen_.indices.size();
    if (dropped > 0 && replaces_source()) {
      losses_.push_back(fmt::format("{} is replaced, with {} of its {} arrays left out", quote(request_.out),
                                    dropped, file_.entries.size()));
    }
  }

  [[noreturn]] void refuse() const {
    constexpr std::size_t kMostShown = 10;
    const std::size_t shown = std::min(losses_.size(), kMostShown);
    fail(ErrorKind::value, "nothing was written, since data would be lost (--force accepts that): {}{}",
         fmt::join(std::span(losses_).first(shown), "; "),
         shown < losses_.size() ? fmt::format("; and {} more", losses_.size() - shown) : "");
  }

  const ConvertRequest& request_;
  OpenFile file_;
  ChosenArrays chosen_;
  bool is_checkpoint_;
  FileFormat format_;
  Outgoing outgoing_;
  std::vector<std::size_t> indices_;  ///< Each outgoing entry's index in the file.
  std::vector<std::string> losses_;
};

}  // namespace

void convert(const ConvertRequest& request, const FileLimits& limits) {
  Converter converter(request, limits);
  converter.write();
  converter.report();
}

}  // namespace ndrt::detail::cli
