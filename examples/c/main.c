// Runs select.mlir, compiled ahead of time. docs/deployment.md has the
// commands.

#include "select.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(TdError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", tdErrorMessage(error));
  exit(1);
}

int main(int argc, char **argv) {
  const char *target = argc > 1 ? argv[1] : "cpu";
  TdDevice device = {strcmp(target, "cuda") == 0      ? TD_CUDA
                     : strcmp(target, "gpu-sim") == 0 ? TD_GPU_SIM
                                                      : TD_CPU,
                     0};
  TdFunction *function = NULL;
  check(tdFunctionLoad(&select_artifact, device, &function));

  float values[] = {0, 1.5F, 0, -2, 3};
  TdTensor x = {.data = values,
                .dtype = {TD_FLOAT, 32},
                .device = {TD_CPU, 0},
                .rank = 1,
                .sizes = {5},
                .strides = {1}};
  TdTensor result;
  TdCallOptions options = {.isOnHost = true};
  check(tdFunctionCall(function, &x, 1, &result, &options));

  for (int64_t i = 0; i < result.sizes[0]; ++i)
    printf("%g\n", ((const float *)result.data)[i * result.strides[0]]);
  tdStorageRelease(result.storage);
  tdFunctionDestroy(function);
  return 0;
}
