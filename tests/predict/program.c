/* Prints the first output of the model whose two files it is given, as a program for MXNet would. */

#include <mxnet/c_predict_api.h>
#include <stdio.h>

enum { kMostBytes = 1 << 16, kPixels = 60 };

static int read_file(const char* path, char* contents) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return 0;
  const size_t size = fread(contents, 1, kMostBytes - 1, file);
  fclose(file);
  return (int)size;
}

int main(int argc, char** argv) {
  static char symbol[kMostBytes], parameters[kMostBytes];
  if (argc != 3 || read_file(argv[1], symbol) == 0) return 2;
  const int size = read_file(argv[2], parameters);
  const char* keys[] = {"data"};
  const mx_uint starts[] = {0, 4}, extents[] = {1, 2, 6, 5};
  mx_float values[kPixels];
  for (int i = 0; i < kPixels; ++i) values[i] = (mx_float)i / 64;

  PredictorHandle predictor = NULL;
  mx_uint *shape = NULL, rank = 0;
  if (MXPredCreate(symbol, parameters, size, 1, 0, 1, keys, starts, extents, &predictor) != 0 ||
      MXPredSetInput(predictor, "data", values, kPixels) != 0 || MXPredForward(predictor) != 0 ||
      MXPredGetOutputShape(predictor, 0, &shape, &rank) != 0 ||
      MXPredGetOutput(predictor, 0, values, shape[1]) != 0) {
    fprintf(stderr, "%s\n", MXGetLastError());
    return 1;
  }
  for (mx_uint i = 0; i < shape[1]; ++i) printf("%.7f\n", values[i]);
  return MXPredFree(predictor);
}
