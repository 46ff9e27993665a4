// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A tile that lies wholly inside its tensor copies with no sizes. At an edge, each copy has one, and
// a line's last few elements are read one by one, so that nothing past the tensor is touched.
// CHECK-LABEL: @tw_copy
// CHECK: "@$0 cp.async.cg.shared.global.L2::128B [$1], [$2], 16;"
// CHECK-NOT: {{ld.global|16, \$3}}
// CHECK: } else {
// CHECK: "@$0 cp.async.cg.shared.global.L2::128B [$1], [$2], 16, $3;"
// CHECK: ld.global.b16
// CHECK: fence.acq_rel.cta
// CHECK: cp.async.mbarrier.arrive.noinc
// A thread outlives its copies.
// CHECK: cp.async.wait_all
module attributes {cta.target = "sm_80"} {
  tile.kernel @copy(%x: f16[M, N], %y: f16[M, N]) {
    %d = tile.descriptor %x : tensor<16x64xf16>
    tile.grid (%m, %n) to (%M, %N) step (16, 64) {
      %t = tile.load %d[%m, %n] : tensor<16x64xf16>
      tile.store %y[%m, %n], %t : tensor<16x64xf16>
    }
  }
}
