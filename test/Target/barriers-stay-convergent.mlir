// RUN: tilewright compile %s --emit ptx -o - | FileCheck %s --implicit-check-not=bar.sync

// Only some threads hold a part of the padded vector, so each write to shared
// memory is under a branch. LLVM must not copy the barriers between those
// branches into their arms: the block would hang.
// There is one for each slice, and one before the stores, since x may be y.
// CHECK-COUNT-4: bar.sync
tile.kernel @padded_slices(%x: i32[N], out %y: i32[N], out %z: i32[N], out %w: i32[N]) {
  %c0 = arith.constant 0 : index
  %v = tile.load %x[%c0] : tensor<24xi32>
  %a = tile.slice %v[1] step [5] : tensor<24xi32> to tensor<5xi32>
  %b = tile.slice %v[2] step [5] : tensor<24xi32> to tensor<5xi32>
  %c = tile.slice %v[3] step [5] : tensor<24xi32> to tensor<5xi32>
  tile.store %y[%c0], %a : tensor<5xi32>
  tile.store %z[%c0], %b : tensor<5xi32>
  tile.store %w[%c0], %c : tensor<5xi32>
}
