//===- CBindings.cpp - A kernel's signature, as C -------------------------===//

#include "CBindings.h"
#include "Call.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/Regex.h"

using namespace tilewright;
using namespace tilewright::cli;

/// The keywords of C and C++, and macros that most programs have.
static constexpr StringLiteral reservedWords =
    "NULL alignas alignof and and_eq asm auto bitand bitor bool break case "
    "catch char char16_t char32_t char8_t class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue "
    "contract_assert decltype default delete do double dynamic_cast else enum "
    "errno explicit "
    "export extern false float for friend goto if inline int linux long "
    "mutable namespace new noexcept not not_eq nullptr operator or or_eq "
    "private protected public register reinterpret_cast requires restrict "
    "return short signed sizeof static static_assert static_cast struct switch "
    "template this thread_local throw true try typedef typeid typename typeof "
    "typeof_unqual "
    "union unix unsigned using virtual void volatile wchar_t while xor xor_eq";

/// The macros that come with the header, and the types of its fields, which in
/// C++ a field would hide.
static constexpr StringLiteral reservedPattern =
    "^((U?INT((_LEAST|_FAST)?[0-9]+|PTR|MAX)|PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|"
    "WINT)"
    "_(MIN|MAX|WIDTH)|u?int[0-9]+_t|TILEWRIGHT_.*_H|"
    "TW_(API|KERNEL_API|CURRENT_CONTEXT|MAX_DIMS|MAX_RANK|WORKSPACE_ALIGNMENT))"
    "$";

static SmallVector<StringRef> listNames(tile::KernelOp kernel) {
  auto names = llvm::to_vector_of<StringRef>(
      kernel.getDims().getAsValueRange<StringAttr>());
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    names.push_back(kernel.getArgument(i).getName());
  return names;
}

static std::string getField(tile::KernelOp kernel, StringRef name) {
  std::string field = name.str();
  if (llvm::is_contained(llvm::split(reservedWords, ' '), name) ||
      llvm::Regex(reservedPattern).match(name))
    while (llvm::is_contained(listNames(kernel), field))
      field += '_';
  return field;
}

/// What each C name starts with: `name`, unless the runtime has such names.
static std::string getPrefix(StringRef name) {
  bool isTaken = name == "tw_kernel" || name == "tw_launch" || name == "twi" ||
                 name.starts_with("twi_");
  return (name + (isTaken ? "_" : "")).str();
}

/// Writes `format` for each name of ours that the program may have as a macro,
/// as <complex.h> has I and <stdatomic.h> has atomic_load.
static void writeForMacros(raw_ostream &out, tile::KernelOp kernel,
                           StringRef name, const char *format) {
  for (StringRef each : listNames(kernel))
    if (each != "defined")
      out << formatv(format, getField(kernel, each));
  if (name == "atomic")
    out << formatv(format, "atomic_load");
}

Error cli::checkCName(StringRef name) {
  if (name.empty() || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return fail("the name '" + name + "' is not a C identifier");
  return Error::success();
}

/// C has no narrow floats, so those are `void` in a tensor and `float` alone.
static std::string getCType(tile::ArgumentAttr argument) {
  Type type = argument.getElementType();
  if (isa<FloatType>(type))
    return type.isF32() || !argument.isTensor() ? "float" : "void";
  return formatv("{0}int{1}_t",
                 type.isInteger(1) || type.isUnsignedInteger() ? "u" : "",
                 8 * tile::getElementBytes(type));
}

static void writeField(raw_ostream &out, tile::KernelOp kernel,
                       unsigned index) {
  tile::ArgumentAttr argument = kernel.getArgument(index);
  std::string field = getField(kernel, argument.getName());
  if (!argument.isTensor()) {
    out << formatv("  {0} {1};\n", getCType(argument), field);
    return;
  }
  out << formatv("  /* {0}{1} */\n  struct {{ {2}{3} *data; const int64_t "
                 "*strides; } {4};\n",
                 describeType(kernel, argument),
                 argument.getColumnMajor() ? " column_major" : "",
                 tile::isWritten(kernel, index) ? "" : "const ",
                 getCType(argument), field);
}

void cli::writeCHeader(raw_ostream &out, tile::KernelOp kernel,
                       StringRef name) {
  out << formatv(
      R"(/* The kernel {1}. Written by `tilewright embed`; do not edit. */

#ifndef TILEWRIGHT_KERNEL_{0}_H
#define TILEWRIGHT_KERNEL_{0}_H

#include <tilewright/runtime.h>

/* Sets aside any macros that have the names of fields. */
)",
      name, kernel.getSymName());
  writeForMacros(out, kernel, name,
                 "#pragma push_macro(\"{0}\")\n#undef {0}\n");
  std::string prefix = getPrefix(name);
  out << formatv(R"(
#ifdef __cplusplus
extern "C" {{
#endif

/* Each `data` is device memory. `strides` has one entry for each axis, counted
 * in elements; null means that the tensor is dense, in the order shown. */
typedef struct {0}_args {{
)",
                 prefix);
  for (StringRef dim : kernel.getDims().getAsValueRange<StringAttr>())
    out << "  int64_t " << getField(kernel, dim) << ";\n";
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    writeField(out, kernel, i);
  if (kernel.getNumArguments() == 0)
    out << "  char unused;\n";
  out << formatv(R"(} {0}_args;

/* These are tw_kernel_load, tw_kernel_launch and tw_kernel_plan for the
 * embedded module, with the same ownership, threading and errors. Release the
 * kernel with tw_kernel_release. */
tw_status {0}_load(int device, tw_kernel **out);
tw_status {0}_launch(const tw_kernel *kernel, const {0}_args *args,
    const tw_launch_options *options);
tw_status {0}_plan(const tw_kernel *kernel, const {0}_args *args,
    const tw_launch_options *options, tw_launch_plan *plan);

#ifdef __cplusplus
}
#endif

)",
                 prefix);
  writeForMacros(out, kernel, name, "#pragma pop_macro(\"{0}\")\n");
  out << "\n#endif\n";
}

/// Sums and products are unsigned, since they may wrap. The runtime works each
/// size out again, and refuses one that did.
static std::string getCSize(AffineExpr size, tile::KernelOp kernel) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return formatv("(uint64_t){0}", constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
    return "(uint64_t)args->" +
           getField(kernel, kernel.getDimName(symbol.getPosition()));
  auto binary = cast<AffineBinaryOpExpr>(size);
  std::string a = getCSize(binary.getLHS(), kernel),
              b = getCSize(binary.getRHS(), kernel);
  switch (size.getKind()) {
  case AffineExprKind::Add:
    return formatv("({0} + {1})", a, b);
  case AffineExprKind::Mul:
    return formatv("({0} * {1})", a, b);
  default:
    return formatv("divide({0}, {1}, '{2}')", a, b,
                   size.getKind() == AffineExprKind::FloorDiv  ? 'f'
                   : size.getKind() == AffineExprKind::CeilDiv ? 'c'
                                                               : 'm');
  }
}

static void writePacking(raw_ostream &out, tile::KernelOp kernel,
                         unsigned index) {
  tile::ArgumentAttr argument = kernel.getArgument(index);
  std::string field = getField(kernel, argument.getName());
  if (!argument.isTensor()) {
    StringRef kind =
        isa<FloatType>(argument.getElementType()) ? "real" : "integer";
    out << formatv(
        "  out[{0}].kind = TW_ARG_{1};\n  out[{0}].as.{2} = args->{3};\n",
        index, kind.upper(), kind, field);
    return;
  }
  for (auto [axis, size] :
       llvm::enumerate(argument.getShape().getValue().getResults()))
    out << formatv("  out[{0}].as.tensor.sizes[{1}] = (int64_t){2};\n", index,
                   axis, getCSize(size, kernel));
  out << formatv("  describe(&out[{0}], args->{1}.data, args->{1}.strides, "
                 "TW_{2}, {3}, {4});\n",
                 index, field,
                 StringRef(debugString(argument.getElementType())).upper(),
                 argument.getRank(), int(argument.getColumnMajor()));
}

void cli::writeCSource(raw_ostream &out, tile::KernelOp kernel, StringRef name,
                       StringRef image) {
  out << formatv(R"(/* Written by `tilewright embed`; do not edit. */

#include "{0}.h"

/* Nothing here is exported, unless this is defined to say so. */
#ifndef TW_KERNEL_API
#define TW_KERNEL_API __attribute__((visibility("hidden")))
#endif

)",
                 name);
  writeForMacros(out, kernel, name, "#undef {0}\n");
  std::string prefix = getPrefix(name);
  out << formatv(R"(
/* Gives the 'f'loor or the 'c'eiling of a signed quotient, or the 'm'odulus. */
__attribute__((unused))
static uint64_t divide(uint64_t a, uint64_t b, char part) {{
  int64_t quotient = (int64_t)a / (int64_t)b, rest = (int64_t)a % (int64_t)b;
  if (part == 'm')
    return (uint64_t)rest + (rest < 0 ? b : 0);
  return (uint64_t)(part == 'f' ? quotient - (rest < 0) : quotient + (rest > 0));
}

/* Completes a tensor that has its sizes. */
__attribute__((unused))
static void describe(tw_arg *arg, const void *data, const int64_t *strides,
    tw_dtype dtype, int rank, int column_major) {{
  tw_tensor *tensor = &arg->as.tensor;
  uint64_t span = 1;
  arg->kind = TW_ARG_TENSOR;
  tensor->data = (void *)(uintptr_t)data;
  tensor->dtype = dtype;
  tensor->rank = rank;
  for (int i = 0; i < rank; ++i) {{
    int axis = rank - 1 - (column_major && i < 2 ? 1 - i : i);
    tensor->strides[axis] = strides ? strides[axis] : (int64_t)span;
    span *= (uint64_t)tensor->sizes[axis];
  }
}

static const tw_arg *pack(const {0}_args *args, tw_arg *out) {{
  if (!args)
    return NULL;
)",
                 prefix);
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    writePacking(out, kernel, i);
  out << formatv(R"(  return out;
}

TW_KERNEL_API
tw_status {0}_launch(const tw_kernel *kernel, const {0}_args *args,
    const tw_launch_options *options) {{
  tw_arg packed[{2}];
  return tw_kernel_launch(kernel, pack(args, packed), {1}, options);
}

TW_KERNEL_API
tw_status {0}_plan(const tw_kernel *kernel, const {0}_args *args,
    const tw_launch_options *options, tw_launch_plan *plan) {{
  tw_arg packed[{2}];
  return tw_kernel_plan(kernel, pack(args, packed), {1}, options, plan);
}

static const unsigned char image[] = {{)",
                 prefix, kernel.getNumArguments(),
                 std::max(kernel.getNumArguments(), 1U));
  for (auto [i, byte] : llvm::enumerate(image.bytes()))
    out << (i % 24 == 0 ? "\n" : "") << unsigned(byte) << ',';
  out << formatv(R"(
};

TW_KERNEL_API
tw_status {0}_load(int device, tw_kernel **out) {{
  tw_module *module = NULL;
  tw_status status = tw_module_open(image, sizeof image, &module);
  if (status == TW_OK)
    status = tw_kernel_load(module, device, out);
  else if (out)
    *out = NULL;
  tw_module_release(module);
  return status;
}
)",
                 prefix);
}
