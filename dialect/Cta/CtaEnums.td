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

#endif // TILEWRIGHT_CTA_ENUMS_TD
