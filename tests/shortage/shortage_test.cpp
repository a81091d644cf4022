// Refuses each request for memory or disk in turn, through a training step, a load and a save.

#include "tests/shortage/shortage.h"

#include <ndrt/ndrt.h>

#include <functional>
#include <sstream>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

gluon::nn::Sequential make_net(Context context) {
  const gluon::nn::Sequential net({.prefix = "net_"});
  const gluon::NameScope scope = net.name_scope();
  net.add(gluon::rnn::LSTM(4, 1, {.bidirectional = true, .input_size = 3}),
          gluon::nn::Dense(5, {.flatten = false, .in_units = 8}));
  net.initialize(init::Xavier(), context);
  return net;
}

struct Learner {
  explicit Learner(Context context) : net(make_net(context)), frames(random::normal({6, 2, 3}, context)) {}

  void step() const {
    NDArray loss;
    {
      const autograd::Record record;
      loss = ctc_loss(net(frames), array({{1, 2}, {3, 0}}), {.data_lengths = array({6, 4})});
    }
    autograd::backward(loss);
    std::vector<NDArray> grads;
    for (const Parameter& parameter : net.collect_params()) grads.push_back(parameter.grad());
    gluon::clip_global_norm(grads, 1);
    trainer.step(2);
  }

  std::vector<float> weights() const {
    std::vector<NDArray> all;
    for (const Parameter& parameter : net.collect_params()) all.push_back(reshape(parameter.data(), {-1}));
    return concat(all, 0).to_vector<float>();
  }

  gluon::nn::Sequential net;
  NDArray frames;
  gluon::Trainer trainer{net.collect_params(), optimizer::Adam({.learning_rate = 0.1})};
};

class Shortages : public OnEachDevice {
 protected:
  using Action = std::function<void(const Learner&)>;

  /// What an action may change.
  struct State {
    std::vector<float> weights;
    std::string file;
    bool operator==(const State&) const = default;
  };

  /// Runs `action` once for each request that it makes for `resource`, each time on a new Learner.
  void refuse_each(Resource resource, const Action& action) {
    const LimitedPool pool(context);
    const std::string old_file = exists(path) ? read_bytes(path) : "";
    const auto start = [&] {
      write_bytes(path, old_file);
      random::seed(1);
      return Learner(context);
    };
    const auto state_of = [&](const Learner& run) { return State{run.weights(), read_bytes(path)}; };
    // One more step shows what the optimizer remembers.
    const auto finish = [&](const Learner& run) {
      run.step();
      return state_of(run);
    };
    const State before = state_of(start());
    const State after = [&] {
      const Learner run = start();
      action(run);
      return finish(run);
    }();

    const auto attempt = [&](std::int64_t granted, bool lasts) {
      const Learner run = start();
      if (fails_cleanly(resource, granted, lasts, [&] { action(run); })) {
        ASSERT_TRUE(state_of(run) == before);
        ASSERT_EQ(folder.file_count(), 1);
        action(run);
      }
      ASSERT_TRUE(finish(run) == after);
    };
    for (const bool lasts : {false, true}) {
      std::int64_t granted = 0;
      for (bool was_felt = true; was_felt; ++granted) {
        // A cache may grow the first time that a path is taken. A leak comes again.
        std::int64_t grown = 1;
        for (int tries = 0; tries < 3 && grown > 0; ++tries) {
          waitall();
          grown = -live_blocks();
          ASSERT_NO_FATAL_FAILURE(attempt(granted, lasts)) << "after " << granted << " requests";
          waitall();
          grown += live_blocks();
        }
        ASSERT_LE(grown, 0) << "blocks leaked after " << granted << " requests";
        was_felt = Shortage::was_felt();
      }
      EXPECT_GT(granted, 1) << "nothing was ever refused";
    }
    write_bytes(path, old_file);
  }

  void refuse_each_allocation(const Action& action) {
    refuse_each(Resource::arrays, action);
    refuse_each(Resource::heap, action);
  }

  /// The formats differ only in what the host does.
  std::vector<const char*> file_names() const {
    if (context.is_gpu()) return {"run.params"};
    return {"run.params", "run.npz", "run.safetensors"};
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "run";

 private:
  /// False if the action did without.
  template <class Call>
  static bool fails_cleanly(Resource resource, std::int64_t granted, bool lasts, const Call& call) {
    try {
      const Shortage shortage(resource, granted, lasts);
      call();
      return false;
    } catch (const Error& error) {
      const bool is_disk = resource == Resource::disk;
      EXPECT_EQ(error.kind(), is_disk ? ErrorKind::io : ErrorKind::out_of_memory) << error.what();
      EXPECT_EQ(error.system_code(), is_disk ? ENOSPC : 0) << error.what();
    } catch (const std::bad_alloc&) {
      EXPECT_EQ(resource, Resource::heap);
    }
    return true;
  }
};

INSTANTIATE_TEST_SUITE_P(, Shortages, testing::Values("cpu", "gpu"),
                         [](const auto& device) { return std::string(device.param); });

TEST_P(Shortages, ATrainingStepChangesNothingAndTheNextOneWorks) {
  refuse_each_allocation([](const Learner& run) { run.step(); });
}

TEST_P(Shortages, ALoadChangesNothingAndTheNextOneWorks) {
  for (const char* name : file_names()) {
    SCOPED_TRACE(name);
    path = folder / name;
    Learner(context).net.save_parameters(path);
    refuse_each_allocation([&](const Learner& run) { run.net.load_parameters(path); });
    remove(path);
  }
}

TEST_P(Shortages, ALoadOfACheckpointChangesNothingAndTheNextOneWorks) {
  const Learner earlier(context);
  earlier.step();
  earlier.trainer.save_checkpoint(path);
  refuse_each_allocation([&](const Learner& run) { run.trainer.load_checkpoint(path); });
}

TEST_P(Shortages, ASaveLeavesTheOldFileWholeAndTheNextOneWorks) {
  for (const char* name : file_names()) {
    SCOPED_TRACE(name);
    path = folder / name;
    write_bytes(path, "old");
    const Action save = [&](const Learner& run) { run.trainer.save_checkpoint(path); };
    refuse_each(Resource::heap, save);
    refuse_each(Resource::disk, save);
    remove(path);
  }
}

TEST_P(Shortages, PrintingAndSavingAskNothingOfAHostsPool) {
  const Learner run(context);
  run.step();
  const LimitedPool pool(context);
  const Shortage gone(Resource::arrays, 0, true);
  std::ostringstream text;
  text << run.net.collect_params() << run.net.collect_params().summary() << transpose(run.frames);
  for (const char* name : file_names()) {
    run.trainer.save_checkpoint(folder / name);
    run.net.save_parameters(folder / name);
    save(folder / name, {{"frames", transpose(run.frames)}});
  }
  EXPECT_FALSE(Shortage::was_felt());
  EXPECT_THAT(text.str(), testing::Not(testing::HasSubstr("unavailable")));
}

}  // namespace
}  // namespace ndrt::test
