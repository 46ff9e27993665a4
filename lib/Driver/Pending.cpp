//===- Pending.cpp - From a variant of an outline to its code -------------===//

#include "Variant.h"
#include "tilewright/Support/Errors.h"

using namespace mlir;
using namespace tilewright;
namespace json = llvm::json;

json::Value tilewright::describePending(const Recipe &recipe) {
  json::Object facts;
  for (const auto &[name, known] : recipe.facts)
    facts[name] =
        std::vector<int>{known.contiguousAxis, known.aligned, known.wholeRows};
  return json::Object{{"facts", std::move(facts)},
                      {"single_blocks", recipe.singleBlocks}};
}

static Expected<Recipe> readRecipe(const json::Value &variant) {
  Recipe recipe;
  std::string target;
  std::map<std::string, std::vector<int>> facts;
  json::Path::Root root;
  json::ObjectMapper fields(variant, root),
      pending(*variant.getAsObject()->get("pending"), root);
  if (!fields.map("target", target) ||
      !fields.mapOptional("choice", recipe.choice) ||
      !pending.map("facts", facts) ||
      !pending.map("single_blocks", recipe.singleBlocks))
    return root.getError();
  for (auto &[name, known] : facts) {
    known.resize(3);
    recipe.facts[name] = {known[0], known[1] != 0, known[2] != 0};
  }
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
