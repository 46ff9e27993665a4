//===- Outline.cpp - A module whose code comes when it is needed ----------===//

#include "Outline.h"
#include "Background.h"
#include "Cache.h"
#include "tilewright/Support/Locks.h"

#include "llvm/Support/ThreadPool.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;
namespace json = llvm::json;

static bool isPending(const json::Value &variant) {
  return variant.getAsObject()->get("pending");
}

/// The fields by which the runtime calls a variant's code.
static json::Value getInterface(json::Value variant) {
  for (StringRef other :
       {"ptx", "cubin", "registers", "pending", "cost", "sizes", "or_sizes"})
    variant.getAsObject()->erase(other);
  return variant;
}

Outline::Outline(Module module, std::shared_ptr<const KernelSource> source,
                 CompileOptions options, std::string cacheFolder)
    : module(std::move(module)), source(std::move(source)),
      options(std::move(options)), cacheFolder(std::move(cacheFolder)),
      parts(this->module.getVariants().size()) {}

bool Outline::isOne(const Module &module) {
  return llvm::any_of(module.getVariants(), isPending);
}

Error Outline::make(size_t index) {
  Part &part = parts[index];
  if (part.module)
    return Error::success();
  const json::Array &variants = module.getVariants();
  auto compile = [&] {
    return compilePending(*source, variants, index, part.warnings);
  };
  Module made = TAKE(CacheEntry(cacheFolder, *source, options, index)
                         .recall(compile, part.warnings));
  if (made.getVariants().size() != 1 ||
      getInterface(made.getVariants()[0]) != getInterface(variants[index]))
    return fail(formatv("the code for variant {0} of {1} is not what was "
                        "planned; if deleting the cache does not help, this is "
                        "a bug in Tilewright",
                        index, source->getKernel().getSymName()));
  part.module = std::move(made);
  return Error::success();
}

Expected<const Module *> Outline::getPart(size_t index, std::string &warnings) {
  auto delay = delayFork();
  Part &part = parts[index];
  std::lock_guard alone(part.lock);
  TRY(make(index));
  // A cache that cannot be written has said so for the outline.
  if (std::string own = std::exchange(part.warnings, {});
      !StringRef(warnings).contains(own))
    warnings += own;
  return &*part.module;
}

bool Outline::compileSome(unsigned count) {
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(count));
  for (; next < parts.size() && count != 0; ++next) {
    if (!isPending(module.getVariants()[next]) ||
        CacheEntry(cacheFolder, *source, options, next).exists())
      continue;
    --count;
    pool.async([this, index = next] {
      std::lock_guard alone(parts[index].lock);
      llvm::consumeError(make(index));
    });
  }
  pool.wait();
  return next < parts.size();
}

void Outline::compileRest(unsigned threads) {
  if (threads == 0 || isInBackground.exchange(true))
    return;
  background::add([weak = weak_from_this(), threads] {
    std::shared_ptr<Outline> self = weak.lock();
    return self && self->compileSome(threads);
  });
}
