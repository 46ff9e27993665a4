//===- CtaEnums.td - Keywords of the cta dialect -----------*- tablegen -*-===//

#ifndef TILEWRIGHT_CTA_ENUMS_TD
#define TILEWRIGHT_CTA_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def Cta_Path : I32EnumAttr<"Path", "how a buffer is filled", [
    I32EnumAttrCase<"Tma", 0, "tma">,
    I32EnumAttrCase<"Async", 1, "async">,
    I32EnumAttrCase<"Threads", 2, "threads">]> {
  let cppNamespace = "::tilewright::cta";
}

def Cta_Precision : I32EnumAttr<"Precision", "how f32 reaches the tensor cores", [
    I32EnumAttrCase<"AsIs", 0, "as_is">,
    I32EnumAttrCase<"Round", 1, "round">,
    I32EnumAttrCase<"Split", 2, "split">]> {
  let cppNamespace = "::tilewright::cta";
}

#endif // TILEWRIGHT_CTA_ENUMS_TD
