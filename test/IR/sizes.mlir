// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!T = bf16
#BM = 128 : index
#BN = 100 : i32
#Half = #tile.index<#BM floordiv 2>

// CHECK-LABEL: @sugar_becomes_builtin_types
tile.kernel @sugar_becomes_builtin_types() {
  // CHECK: tensor<128x64xbf16>
  %a = arith.constant dense<0.0> : !tile.of<!T, #BM, #Half>
  // CHECK: tensor<13x4xi8>
  %b = arith.constant dense<0> : !tile.of<i8, #BN ceildiv 8, #BN mod 8>
  // CHECK: arith.constant 64 : index
  %half = arith.constant #Half
}

// CHECK-LABEL: @precedence
tile.kernel @precedence() {
  // CHECK: arith.constant 14 : index
  %a = arith.constant #tile.index<2 + 3 * 4>
  // CHECK: arith.constant 20 : index
  %b = arith.constant #tile.index<(2 + 3) * 4>
  // CHECK: arith.constant 5 : index
  %c = arith.constant #tile.index<10 - 3 - 2>
  // CHECK: arith.constant -4 : index
  %d = arith.constant #tile.index<(0 - 7) floordiv 2>
}

// CHECK-LABEL: @shapes
// CHECK-SAME: %a: f32[M, N ceildiv 128]
// CHECK-SAME: %b: f32[N, (M * 2) + 1, 4]
// CHECK-SAME: %c: f32[M + -1, (M + N) floordiv 2, N mod 3]
tile.kernel @shapes(%a: f32[M, N ceildiv #BM], %b: f32[N, 2 * M + 1, 4],
                    %c: f32[M - 1, (M + N) floordiv 2, N mod 3]) {}

#Mode = #tile.one_of<"gelu", "relu", "gelu">
#Yes = true
#No = false

// CHECK-LABEL: @choices
// CHECK-SAME: (%taken: f16, %passed_over: f32)
tile.kernel @choices(%taken: !tile.if<#tile.is<!T, f16, bf16>, f16, f32>,
                     %passed_over: !tile.if<false, f16, f32>) {
  // CHECK: arith.constant true
  %gelu = arith.constant #tile.is<#Mode, "gelu">
  // CHECK: arith.constant false
  %other = arith.constant #tile.is<#Mode, "relu", "silu">
  // CHECK: arith.constant 21 : index
  %flags_count = arith.constant #tile.index<20 + #Yes + 2 * #No>
  // CHECK: arith.constant 64 : index
  %depth = arith.constant #tile.index<128 floordiv bytes(!T)>
}

#Unsigned = 200 : ui8
#Signed = -3 : si8
#NoBits = 0 : i0

// CHECK-LABEL: @integer_types
tile.kernel @integer_types() {
  // CHECK: arith.constant 197 : index
  %sum = arith.constant #tile.index<#Unsigned + #Signed + #NoBits>
}
