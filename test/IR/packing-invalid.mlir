// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

func.func @other_rows(%a: tensor<4x8xf16>, %b: tensor<2x8xf16>) {
  // expected-error @+1 {{may differ only in their size along axis 1}}
  %r = tile.concat %a, %b along 1 : tensor<4x8xf16>, tensor<2x8xf16> to tensor<4x16xf16>
  return
}

// -----

func.func @no_such_axis(%a: tensor<8xf16>) {
  // expected-error @+1 {{has no axis 1}}
  %r = tile.concat %a, %a along 1 : tensor<8xf16>, tensor<8xf16> to tensor<16xf16>
  return
}

// -----

func.func @unequal(%a: tensor<8xf16>, %b: tensor<4xf16>) {
  // expected-error @+1 {{only tiles of one type can be interleaved}}
  %r = tile.interleave %a, %b : tensor<8xf16>, tensor<4xf16> to tensor<12xf16>
  return
}

// -----

func.func @odd_bytes(%a: tensor<6xi8>) {
  // expected-error @+1 {{has 48 bits, which is no multiple of 32}}
  %r = tile.bitcast %a : tensor<6xi8> to tensor<1xi32>
  return
}

// -----

func.func @truths(%a: tensor<8xi1>) {
  // expected-error @+1 {{integers of 8 to 64 bits, not 'i1'}}
  %r = tile.bitcast %a : tensor<8xi1> to tensor<1xi8>
  return
}

// -----

func.func @too_few(%a: tensor<4x8xi8>) {
  // expected-error @+1 {{'tile.unpack' gives 'tensor<4x16xf16>', not 'tensor<4x8xf16>'}}
  %r = tile.unpack int4 %a : tensor<4x8xi8> to tensor<4x8xf16>
  return
}

// -----

func.func @scale_in_f16(%a: tensor<8xi8>) {
  // expected-error @+1 {{'e8m0' unpacks to bf16 or f32, not 'f16'}}
  %r = tile.unpack e8m0 %a : tensor<8xi8> to tensor<8xf16>
  return
}

// -----

func.func @from_floats(%a: tensor<8xf16>) {
  // expected-error @+1 {{numbers are packed in i8, i16, i32 or i64, not 'f16'}}
  %r = tile.unpack e2m1 %a : tensor<8xf16> to tensor<32xf16>
  return
}

// -----

tile.kernel @unsigned_matmul(%a: ui8[M, K]) {
  // expected-error @+1 {{a matmul reads bytes as signed, so it takes no ui8}}
  %r = tile.matmul %a[0, *], %a[0, *] step 32 : tensor<64x64xi32>
}

// -----

// expected-error @+1 {{the tiles of such a tensor hold i8}}
!Bytes = !tile.of<ui8, 64>
