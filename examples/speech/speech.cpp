// Trains a recogniser of spoken digits, in one process or under mpirun.

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <iostream>

#include "corpus.h"
#include "recogniser.h"

namespace {

constexpr const char* kUsage = R"(usage: speech [FOLDER] [--steps N] [--stop-at N] [--name NAME]

Trains on the files DIGIT_SPEAKER_TAKE.wav in FOLDER, or else on synthetic tones, and tests on takes 0 to 4.
  --steps N     the length of the whole run (1000)
  --stop-at N   pauses the run after that step
  --name NAME   writes the weights to NAME.params, and resumes from NAME.checkpoint if that exists (speech)
)";

constexpr int kBatchSize = 32;
constexpr int kStepsPerCheckpoint = 100;

struct Settings {
  std::string folder;
  std::string name = "speech";
  int steps = 1000;
  int stop_at = INT32_MAX;
};

std::optional<Settings> parse(const std::vector<std::string>& arguments) {
  Settings settings;
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    const bool has_value = next + 1 != arguments.end();
    if (*next == "--name" && has_value) {
      settings.name = *++next;
    } else if ((*next == "--steps" || *next == "--stop-at") && has_value) {
      int& count = *next == "--steps" ? settings.steps : settings.stop_at;
      const std::string& text = *++next;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
      if (error != std::errc() || *end != '\0' || count < 1) return std::nullopt;
    } else if (!next->starts_with('-') && settings.folder.empty()) {
      settings.folder = *next;
    } else {
      return std::nullopt;
    }
  }
  return settings;
}

/// One line that is drawn again at a terminal, and a line for each checkpoint elsewhere.
void show_progress(int step, int steps, bool is_last, const ndrt::NDArray& loss) {
  constexpr std::int64_t kWidth = 40;
  const bool at_terminal = isatty(STDOUT_FILENO) != 0;
  if (!is_last && step % (at_terminal ? 10 : kStepsPerCheckpoint) != 0) return;
  const std::int64_t done = kWidth * step / steps;
  std::cout << '[' << std::string(done, '#') << std::string(kWidth - done, ' ') << "] step " << step << " of "
            << steps << ", loss " << std::setw(7) << loss.item<float>() << (at_terminal && !is_last ? '\r' : '\n')
            << std::flush;
}

void train(const speech::Recogniser& net, const speech::Corpus& corpus, const Settings& settings,
           ndrt::Context ctx) {
  const ndrt::ParameterDict params = net.collect_params();
  const ndrt::lr_scheduler::CosineScheduler schedule(settings.steps);
  const ndrt::gluon::Trainer trainer(params,
                                     ndrt::optimizer::Adam({.learning_rate = 3e-3, .lr_scheduler = schedule}));
  const std::filesystem::path checkpoint = settings.name + ".checkpoint";
  const int rank = ndrt::distributed::rank();
  const ndrt::NDArray recordings = ndrt::array({std::ssize(corpus.training)});
  if (exists(checkpoint)) {
    const ndrt::NamedArrays extra = trainer.load_checkpoint(checkpoint);
    if (extra.contains("recordings") && (extra.at("recordings") != recordings).item<bool>())
      throw std::runtime_error(checkpoint.string() + " comes from other recordings; delete it, or pass --name");
    if (rank == 0)
      std::cout << "Resuming " << checkpoint << " after step " << trainer.optimizer().num_update() << '\n';
  }

  const int last = std::min(settings.steps, settings.stop_at);
  for (auto step = static_cast<int>(trainer.optimizer().num_update()) + 1; step <= last; ++step) {
    const speech::Batch batch =
        draw_batch(corpus.training, kBatchSize, std::uint64_t{1} * step * ndrt::distributed::size() + rank);
    ndrt::NDArray loss;
    {
      const ndrt::autograd::Record record;
      const ndrt::NDArray logits = net(batch.features.as_in_context(ctx), batch.lengths);
      loss =
          ndrt::mean(ndrt::ctc_loss(logits, batch.labels, {.data_lengths = batch.lengths, .zero_infinity = true}));
    }
    ndrt::autograd::backward(loss);
    trainer.allreduce_grads();
    std::vector<ndrt::NDArray> grads;
    for (const ndrt::Parameter& parameter : params) grads.push_back(parameter.grad());
    ndrt::gluon::clip_global_norm(grads, 5.0 * ndrt::distributed::size());
    trainer.update(1);

    if (step % kStepsPerCheckpoint == 0 || step == last)
      trainer.save_checkpoint(checkpoint, {{"recordings", recordings}});
    if (rank == 0) show_progress(step, settings.steps, step == last, loss);
  }
}

/// The words that must be inserted, dropped or changed to leave just the right one.
std::size_t count_errors(const std::vector<speech::Word>& heard, const std::string& word) {
  const bool found = std::ranges::find(heard, word, &speech::Word::text) != heard.end();
  return found ? heard.size() - 1 : std::max<std::size_t>(heard.size(), 1);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<Settings> settings = parse({argv + 1, argv + argc});
  if (!settings) {
    const bool asked = argv[1] == std::string("--help");
    (asked ? std::cout : std::cerr) << kUsage;
    return asked ? 0 : 2;
  }
  const speech::Corpus corpus =
      settings->folder.empty() ? speech::synthesise_corpus() : speech::read_corpus(settings->folder);
  const ndrt::Context ctx =
      ndrt::Context::best().is_gpu() ? ndrt::gpu(ndrt::distributed::local_rank()) : ndrt::cpu();
  const speech::Recogniser net;
  net.initialize(ndrt::init::Xavier(), ctx);
  std::cout << std::fixed << std::setprecision(2);
  train(net, corpus, *settings, ctx);
  if (ndrt::distributed::rank() != 0) return 0;

  net.save_parameters(settings->name + ".params");
  std::size_t errors = 0;
  for (const auto& [features, word] : corpus.test) errors += count_errors(net.transcribe(features), word);
  std::cout << "Word error rate " << 100 * static_cast<double>(errors) / static_cast<double>(corpus.test.size())
            << "% on " << corpus.test.size() << " test recordings, on " << ctx << '\n';
} catch (const std::exception& error) {
  std::cerr << "speech: " << error.what() << '\n';
  return 1;
}
