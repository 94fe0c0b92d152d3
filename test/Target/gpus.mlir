// Reading each row once pays only if the rows fill the device.
// DEFINE: %{explain} = --td-to-gpu --remarks-filter=td-schedule -o /dev/null 2>&1
// RUN: tensor-opt %s --td-configure=chip=sm_75 %{explain} | FileCheck %s --check-prefix=SMALL
// RUN: tensor-opt %s --td-configure=chip=sm_90a %{explain} | FileCheck %s --check-prefix=LARGE
// RUN: tensor-compile %s --chip=sm_72 --emit=ptx --remarks-filter=td-schedule -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SMALL
// RUN: tensor-compile %s --chip=sm_120 --emit=ptx --remarks-filter=td-schedule -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LARGE
// RUN: sed 's/^module/module attributes {td.gpu = {name = "sm_90", multiprocessors = 16}}/' %s \
// RUN:   | tensor-opt %{explain} | FileCheck %s --check-prefix=SMALL
// RUN: sed 's/^module/module attributes {td.gpu = {shared_bytes = 65536}}/' %s \
// RUN:   | tensor-opt --td-configure=chip=sm_75 %{explain} | FileCheck %s --check-prefix=SMALL

// SMALL: Chosen="stream_repeating
// LARGE: Chosen="stream {{.*}}stream_repeating pays only if the distinct rows fill the device
module {
  func.func @main(%x: tensor<64x1024xf32>) -> tensor<256x1024xf32> {
    %r = td.tile %x [4, 1] : tensor<64x1024xf32> -> tensor<256x1024xf32>
    return %r : tensor<256x1024xf32>
  }
}
