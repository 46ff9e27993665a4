//===- TileInterfaces.td - What passes ask of an op --------*- tablegen -*-===//

#ifndef TILEWRIGHT_TILE_INTERFACES_TD
#define TILEWRIGHT_TILE_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Tile_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::tilewright::tile";
}

// A pass replaces the op. Any other needs an `emit` in the lowering, or the
// compiler does not build.
def Replaced : Tile_Trait<"Replaced">;

// The op's tiles have one shape and one layout, and each element is on its own.
def PerElement : Tile_Trait<"PerElement">;

def AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op that moves a value between registers and the tensor of its first
    operand. Its memory effects say in which direction.
  }];
  let methods = [
    InterfaceMethod<"An offset or an index for each axis of the tensor.",
                    "::mlir::OperandRange", "getPosition">,
    InterfaceMethod<"What is read, or what is written.", "::mlir::Value",
                    "getMoved">,
  ];
}

// `position` and `moved` name the op's own accessors.
class Accesses<string position, string moved> {
  code methods = [{
    ::mlir::OperandRange getPosition() { return get}] # position # [{(); }
    ::mlir::Value getMoved() { return get}] # moved # [{(); }
  }];
}

def LayoutRuleInterface : OpInterface<"LayoutRuleInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op whose result has another layout than its operands. It has to give
    one of these rules. A rule gives nothing where elements would have to change
    threads, or where it would leave a choice.
  }];
  let methods = [
    InterfaceMethod<"The result's layout, if all operands have this one.",
                    "::std::optional<::tilewright::Layout>", "inferResult",
                    (ins "const ::tilewright::Layout &":$source), [{}],
                    [{ return std::nullopt; }]>,
    InterfaceMethod<"The layout in which the op needs an operand.",
                    "::std::optional<::tilewright::Layout>", "inferSource",
                    (ins "const ::tilewright::Layout &":$result,
                         "unsigned":$operand), [{}],
                    [{ return std::nullopt; }]>,
  ];
}

class LayoutRule<list<string> rules>
    : DeclareOpInterfaceMethods<LayoutRuleInterface, rules>;

#endif // TILEWRIGHT_TILE_INTERFACES_TD
