// RUN: tilewright-opt %s --tile-to-nvvm | FileCheck %s

!V = tensor<1024xf32>

// Both operands are asked for, and nothing is read, before the previous kernel has ended.
// CHECK-LABEL: gpu.module @operands
// CHECK-NOT: {{ld.global|cp.async.bulk}}
// CHECK-COUNT-2: prefetch.global.L2
// CHECK-NOT: {{prefetch.global|ld.global|cp.async.bulk}}
// CHECK: nvvm.griddepcontrol wait
// CHECK-NOT: prefetch.global
tile.kernel @operands(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// The previous kernel may still be writing %where, so only %y's place is known.
// CHECK-LABEL: gpu.module @loaded_offset
// CHECK-NOT: ld.global
// CHECK: prefetch.global.L2
// CHECK-NOT: {{prefetch.global|ld.global}}
// CHECK: nvvm.griddepcontrol wait
tile.kernel @loaded_offset(%where: i32[N], %x: f32[N], %y: f32[N]) {
  tile.grid (%n) to (%N) step (1024) {
    %stored = tile.load_scalar %where[%n] : i32
    %at = arith.index_cast %stored : i32 to index
    %far = tile.load %x[%at] : !V
    %near = tile.load %y[%n] : !V
    %sum = arith.addf %far, %near : !V
    tile.store %y[%n], %sum : !V
  }
}

// The first tile is as much as a block asks for.
// CHECK-LABEL: gpu.module @large_tiles
// CHECK: prefetch.global.L2
// CHECK-NOT: prefetch.global
// CHECK: nvvm.griddepcontrol wait
tile.kernel @large_tiles(%x: f32[N], %y: f32[N]) {
  tile.grid (%n) to (%N) step (8192) {
    %first = tile.load %x[%n] : tensor<8192xf32>
    %second = tile.load %y[%n] : tensor<8192xf32>
    %sum = arith.addf %first, %second : tensor<8192xf32>
    tile.store %y[%n], %sum : tensor<8192xf32>
  }
}
