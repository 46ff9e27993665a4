// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// The label stays text, and only the thread that owns an element prints it.
// CHECK: llvm.mlir.global {{.*}}"100%% of %%s[%lld] %lld %.9g\0A\00"
// CHECK-LABEL: @tw_say
// CHECK: llvm.fpext %{{.*}} : f32 to f64
// CHECK: scf.if
// CHECK: llvm.store
// CHECK-NEXT: llvm.call @vprintf{{.*}}
// CHECK-NEXT: }
tile.kernel @say(%v: f32) {
  %t = tile.iota : tensor<8xi32>
  tile.print "100% of %s", %t, %v : tensor<8xi32>, f32
}

// -----

// A thread reports once, however many of its elements fail.
// CHECK-DAG: llvm.mlir.global {{.*}}"100% false\00"
// CHECK-DAG: llvm.mlir.global {{.*}}"insist\00"
// CHECK-LABEL: @tw_insist
// CHECK: scf.if
// CHECK: llvm.call @__assertfail
// CHECK-NOT: llvm.call @__assertfail
tile.kernel @insist(%x: i1[N]) {
  %t = tile.load %x[0] : tensor<4096xi1>
  tile.assert %t, "100% false" : tensor<4096xi1>
}
