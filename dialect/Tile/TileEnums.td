//===- TileEnums.td - Keywords of the tile dialect ---------*- tablegen -*-===//

#ifndef TILEWRIGHT_TILE_ENUMS_TD
#define TILEWRIGHT_TILE_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def Tile_Axis : I32EnumAttr<"Axis", "the axis that a vector runs along", [
    I32EnumAttrCase<"Rows", 0, "rows">,
    I32EnumAttrCase<"Columns", 1, "columns">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Combine : I32EnumAttr<"Combine", "how a vector is applied", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"Mul", 1, "mul">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Reduction : I32EnumAttr<"Reduction", "how elements are combined", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Max", 1, "max">,
    I32EnumAttrCase<"Min", 2, "min">,
    I32EnumAttrCase<"AbsMax", 3, "absmax">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Extreme : I32EnumAttr<"Extreme", "which end of the order is sought", [
    I32EnumAttrCase<"Max", 0, "max">,
    I32EnumAttrCase<"Min", 1, "min">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Distribution : I32EnumAttr<"Distribution", "a kind of random number", [
    I32EnumAttrCase<"Bits", 0, "bits">,
    I32EnumAttrCase<"Uniform", 1, "uniform">,
    I32EnumAttrCase<"Normal", 2, "normal">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Narrow : I32EnumAttr<"Narrow", "a format that only tile.unpack reads", [
    I32EnumAttrCase<"Int4", 0, "int4">,
    I32EnumAttrCase<"UInt4", 1, "uint4">,
    I32EnumAttrCase<"E2M1", 2, "e2m1">,
    I32EnumAttrCase<"E8M0", 3, "e8m0">]> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_Update : I32EnumAttr<"Update", "what an atomic does to an element", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"Max", 1, "max">,
    I32EnumAttrCase<"Min", 2, "min">,
    I32EnumAttrCase<"And", 3, "and">,
    I32EnumAttrCase<"Or", 4, "or">,
    I32EnumAttrCase<"Xor", 5, "xor">,
    I32EnumAttrCase<"Exchange", 6, "exchange">,
    I32EnumAttrCase<"Cas", 7, "cas">]> {
  let cppNamespace = "::tilewright::tile";
}

#endif // TILEWRIGHT_TILE_ENUMS_TD
