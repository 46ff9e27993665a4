// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Blocks take tiles at the stride of their number, and need no memory for it.
// CHECK-LABEL: gpu.module @fixed
// CHECK-NOT: workspace
// CHECK: %[[BLOCKS:.+]] = nvvm.read.ptx.sreg.nctaid.x
// CHECK-NEXT: %[[STEP:.+]] = llvm.zext %[[BLOCKS]]
// CHECK: scf.for {{.*}} step %[[STEP]]
// CHECK-NOT: atom.
tile.kernel @fixed(%y: index[N]) {
  tile.grid (%n) to (%N) step (1) schedule {persistent = true} {
    tile.scatter %y[%n], %n : index at index
  }
}

// Whoever draws last from the counter clears it, so that the next launch need not.
// CHECK-LABEL: gpu.module @drawn
// CHECK-SAME: workspace = {fixed = 128 : i64, per_block = 0 : i64}
// CHECK: atom.relaxed.gpu.global.add.u64 $0, [$2], 1;
// CHECK: llvm.icmp "eq"
// CHECK: "@$0 st.relaxed.gpu.global.u64 [$1], 0;"
tile.kernel @drawn(%y: index[N]) {
  tile.grid (%n) to (%N) step (1) schedule {dynamic = true} {
    tile.scatter %y[%n], %n : index at index
  }
}
