//===- Pending.cpp - From a variant of an outline to its code -------------===//

#include "Variant.h"
#include "tilewright/Support/Errors.h"

using namespace mlir;
using namespace tilewright;
namespace json = llvm::json;

json::Value tilewright::describePending(const Recipe &recipe) {
  return json::Object{{"facts", toObject(recipe.facts)},
                      {"single_blocks", recipe.singleBlocks}};
}

static Expected<Recipe> readRecipe(const json::Value &variant) {
  Recipe recipe;
  std::string target;
  json::Path::Root root;
  json::ObjectMapper fields(variant, root),
      pending(*variant.getAsObject()->get("pending"), root);
  if (!fields.map("target", target) ||
      !fields.mapOptional("choice", recipe.choice) ||
      !pending.map("facts", recipe.facts) ||
      !pending.map("single_blocks", recipe.singleBlocks))
    return root.getError();
  recipe.target = Target::find(target);
  if (!recipe.target)
    return fail("unknown target '" + target + "'");
  return recipe;
}

Expected<std::string> tilewright::compilePending(const KernelSource &source,
                                                 const json::Array &variants,
                                                 size_t index,
                                                 std::string &warnings) {
  Recipe recipe = TAKE(readRecipe(variants[index]));
  Variants made = plan(source, recipe);
  Variant &variant = *made[0];
  finish(&variant);
  if (!variant.isValid)
    return fail(variant.diagnostics, badKernel);
  // Any other warning came with the outline.
  variant.diagnostics.clear();
  reportComplaints(variant.source->getKernel(), variant, index);
  warnings += variant.diagnostics;
  return writeModule(*variant.source, made);
}
