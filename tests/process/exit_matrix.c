/* exit_matrix_c DEVICE SITUATION ENDING PLUGIN [LIBRARY]. See test_exit_matrix.py. With OPENS_LIBRARY, it is not
 * linked to ndrt: it opens LIBRARY, and closes it before the end. */

#define _POSIX_C_SOURCE 200809L

#include <dlfcn.h>
#include <ndrt/c_api.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Copied, since the handlers still call them after dlclose. */
#define FUNCTIONS(X) \
  X(array_create) X(array_free) X(array_read) X(array_to_text) X(invoke) X(last_error) X(load_plugin) X(text_free)
#define DECLARE(name) static __typeof__(ndrt_##name)* name;
FUNCTIONS(DECLARE)

static ndrt_array* held;
static sem_t running;
static sigset_t interrupt;

static void require(ndrt_status status) {
  if (status == NDRT_OK) return;
  fprintf(stderr, "%s\n", last_error());
  abort();
}

static void print(const char* holder) {
  char* text = NULL;
  require(array_to_text(held, &text));
  printf("%s:%s\n", holder, text);
  text_free(text);
}

static void early_handler(void) { print("early handler"); }
static void late_handler(void) { print("late handler"); }
__attribute__((destructor)) static void destructor(void) { print("global"); }

static void* keep_launching(void* unused) {
  for (int is_first = 1;; is_first = 0) {
    ndrt_array* total = NULL;
    float value = 0;
    require(invoke("sum", &held, 1, NULL, 0, &total, 1));
    require(array_read(total, NDRT_FLOAT32, &value, sizeof value));
    array_free(total);
    if (is_first) sem_post(&running);
  }
  return unused;
}

static void* exit_on_interrupt(void* unused) {
  int signal = 0;
  if (sigwait(&interrupt, &signal) == 0) exit(130);
  return unused;
}

static void start_thread(void* (*function)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, NULL);
  pthread_detach(thread);
}

int main(int argc, char** argv) {
  const char* situation = argv[2];
  const char* ending = argv[3];
  const float sevens[] = {7, 7, 7};
  const int64_t shape[] = {3};
  (void)argc;
  if (strcmp(ending, "interrupt") == 0) {
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
    start_thread(exit_on_interrupt);
  }
  atexit(early_handler);

#ifdef OPENS_LIBRARY
  void* library = dlopen(argv[5], RTLD_NOW);
#define FIND(name) name = __extension__(__typeof__(name)) dlsym(library, "ndrt_" #name);
#else
#define FIND(name) name = ndrt_##name;
#endif
  FUNCTIONS(FIND)

  require(array_create(sevens, shape, 1, NDRT_FLOAT32, strcmp(argv[1], "gpu") == 0 ? 0 : NDRT_CPU, &held));
  if (strcmp(situation, "threads") == 0) {
    sem_init(&running, 0, 0);
    for (int i = 0; i < 2; ++i) start_thread(keep_launching);
    for (int i = 0; i < 2; ++i) sem_wait(&running);
  } else if (strcmp(situation, "queued") == 0 || strcmp(situation, "fault") == 0) {
    ndrt_array* input = held;
    require(load_plugin(argv[4]));
    require(invoke(strcmp(situation, "fault") == 0 ? "wild" : "slow_sevens", &input, 1, NULL, 0, &held, 1));
    array_free(input);
  }
  atexit(late_handler);
#ifdef OPENS_LIBRARY
  dlclose(library);
#endif

  if (strcmp(ending, "exit") == 0) exit(3);
  if (strcmp(ending, "interrupt") == 0) {
    kill(getpid(), SIGINT);
    for (;;) pause();
  }
  return 0;
}
