// RUN: tilewright-opt %s --tile-inline \
// RUN:   | FileCheck %s --implicit-check-not=func --implicit-check-not=call

!V = tensor<128xf32>

func.func @twice(%from: !tile.ref, %n: index) -> !V {
  %t = tile.load %from[%n] : !V
  %sum = arith.addf %t, %t : !V
  return %sum : !V
}

func.func @forward(%from: !tile.ref, %n: index) -> (index, !V) {
  %t = func.call @twice(%from, %n) : (!tile.ref, index) -> !V
  return %n, %t : index, !V
}

func.func @tail(%of: !tile.ref, %n: index) -> !tile.ref {
  %rest = tile.view %of along 0 from %n size %n
  return %rest : !tile.ref
}

func.func private @never_used()

// CHECK-LABEL: @each_use_gets_its_own_tensor
// CHECK-NEXT: %[[A:.*]] = tile.load %a[%M]
// CHECK-NEXT: %[[TWICE_A:.*]] = arith.addf %[[A]], %[[A]]
// CHECK-NEXT: %[[B:.*]] = tile.load %b[%N]
// CHECK-NEXT: %[[TWICE_B:.*]] = arith.addf %[[B]], %[[B]]
// CHECK-NEXT: arith.subf %[[TWICE_A]], %[[TWICE_B]]
tile.kernel @each_use_gets_its_own_tensor(%a: f32[M], %b: f32[N]) {
  %x = func.call @twice(%a, %M) : (!tile.ref, index) -> !V
  %y = func.call @twice(%b, %N) : (!tile.ref, index) -> !V
  %z = arith.subf %x, %y : !V
}

// CHECK-LABEL: @nested_and_in_the_grid
// CHECK: tile.grid (%[[N:.*]]) to
// CHECK-NEXT: tile.load %a[%[[N]]]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: tile.store %a[%[[N]]], %[[SUM]]
tile.kernel @nested_and_in_the_grid(%a: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %at, %x = func.call @forward(%a, %n) : (!tile.ref, index) -> (index, !V)
    tile.store %a[%at], %x : !V
  }
}

// CHECK-LABEL: @a_view_is_returned
// CHECK-NEXT: %[[VIEW:.*]] = tile.view %a
// CHECK-NEXT: tile.load %[[VIEW]][%N]
tile.kernel @a_view_is_returned(%a: f32[N]) {
  %rest = func.call @tail(%a, %N) : (!tile.ref, index) -> !tile.ref
  %x = tile.load %rest[%N] : !V
}
