// Fits a line to noisy points, in one process or under mpirun, and resumes from its checkpoint if there is one.
//   train CHECKPOINT [LAST_STEP]

#include <ndrt/ndrt.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) {
    std::cerr << "usage: train CHECKPOINT [LAST_STEP]\n";
    return 2;
  }
  const std::filesystem::path checkpoint = argv[1];
  const int last_step = argc > 2 ? std::stoi(argv[2]) : 200;

  auto ctx = ndrt::num_gpus() > 0 ? ndrt::gpu(ndrt::distributed::local_rank()) : ndrt::cpu();
  ndrt::random::seed(ndrt::distributed::rank());  // Each rank draws its own batches.

  ndrt::ParameterDict params;
  auto slope = params.get("slope", {1});
  auto offset = params.get("offset", {1});
  params.initialize(ndrt::init::Normal(), ctx);

  ndrt::gluon::Trainer trainer(
      params,
      ndrt::optimizer::Adam({.learning_rate = 0.1, .lr_scheduler = ndrt::lr_scheduler::CosineScheduler(200)}));
  if (exists(checkpoint)) trainer.load_checkpoint(checkpoint);

  while (trainer.optimizer().num_update() < last_step) {
    auto x = ndrt::random::normal({32}, ctx);
    auto y = 3 * x - 2 + ndrt::random::normal({32}, ctx, {.scale = 0.1});
    {
      ndrt::autograd::Record record;
      ndrt::autograd::backward(ndrt::square(slope.data() * x + offset.data() - y));
    }
    trainer.allreduce_grads();
    ndrt::gluon::clip_global_norm({slope.grad(), offset.grad()}, 100);
    trainer.update(32);
  }
  trainer.save_checkpoint(checkpoint);

  if (ndrt::distributed::rank() == 0)
    std::cout << "slope " << slope.data().item<float>() << ", offset " << offset.data().item<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
