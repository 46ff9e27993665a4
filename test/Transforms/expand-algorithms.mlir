// RUN: tilewright-opt %s --tile-expand --tile-plan | FileCheck %s

!V = tensor<128xf32>
!H = tensor<128xf16>
!X = tensor<128x128xf32>

// CHECK-LABEL: @sine_and_cosine_share_a_reduction
// CHECK: tile.reduce max
// CHECK: scf.if
// CHECK-NOT: scf.if
// CHECK: tile.store
tile.kernel @sine_and_cosine_share_a_reduction(%a: f32[N]) {
  %x = tile.load %a[%N] : !V
  %sine = math.sin %x : !V
  %cosine = math.cos %x : !V
  %y = arith.addf %sine, %cosine : !V
  tile.store %a[%N], %y : !V
}

// CHECK-LABEL: @f16_has_no_large_angles
// CHECK-NOT: {{tile.reduce|scf.if|math.sin}}
// CHECK: tile.store
tile.kernel @f16_has_no_large_angles(%a: f16[N]) {
  %x = tile.load %a[%N] : !H
  %y = math.sin %x : !H
  tile.store %a[%N], %y : !H
}

// CHECK-LABEL: @top_is_a_loop
// CHECK: scf.for
// CHECK-COUNT-2: tile.reduce
// CHECK-NOT: tile.reduce
// CHECK: } {cta.internal}
tile.kernel @top_is_a_loop(%a: f32[N]) {
  %x = tile.load %a[%N] : !V
  %values, %positions = tile.top %x : !V to tensor<16xf32>, tensor<16xi32>
  tile.store %a[%N], %values : tensor<16xf32>
}

// CHECK-LABEL: @a_power_leaves_room_for_itself
// CHECK-SAME: pingpong = false
tile.kernel @a_power_leaves_room_for_itself(%a: f16[M, M], out %c: f32[M, M]) {
  tile.grid (%m, %n) to (%M, %M) step (128, 128) {
    %x = tile.matmul %a[%m, *], %a[%n, *] step 64 : !X
    %y = math.powf %x, %x : !X
    tile.store %c[%m, %n], %y : !X
  }
}
