//===- Constraints.cpp - Linear facts about integers ----------------------===//

#include "Constraints.h"

#include "mlir/Analysis/Presburger/Simplex.h"

using namespace mlir;
using namespace tilewright;
using presburger::Fraction;
using presburger::Simplex;

static Form trim(Form form) {
  while (!form.isConstant() && form.terms.back() == 0)
    form.terms.pop_back();
  return form;
}

Form tilewright::operator+(Form a, const Form &b) {
  a.terms.resize(std::max(a.terms.size(), b.terms.size()));
  for (auto [sum, term] : llvm::zip(a.terms, b.terms))
    sum += term;
  return trim(std::move(a));
}

Form tilewright::operator*(Form a, const Number &factor) {
  for (Number &term : a.terms)
    term *= factor;
  return trim(std::move(a));
}

Form tilewright::operator-(const Form &a, const Form &b) {
  return a + b * Number(-1);
}

Case tilewright::equal(const Form &a, const Form &b, Case more) {
  more.push_back(atLeast(a, b));
  more.push_back(atLeast(b, a));
  return more;
}

Form Constraints::addVariable(const Interval &range) {
  variables.push_back({range, false});
  Form form;
  form.terms.resize(1 + variables.size());
  form.terms.back() = 1;
  return form;
}

Form Constraints::addCounter(int64_t count) {
  if (count == 1)
    return 0;
  Form counter = addVariable({Number(0), Number(count - 1)});
  variables.back().isCounter = true;
  facts.push_back(counter);
  facts.push_back(below(counter, count));
  return counter;
}

void Constraints::limit(const Form &variable, const Number &high) {
  Interval &range = variables[variable.terms.size() - 2].range;
  range.high = std::max(range.low, std::min(range.high, high));
}

Interval Constraints::getRange(const Form &form) const {
  Interval range = {form.getConstant(), form.getConstant()};
  for (auto [factor, variable] :
       llvm::zip(llvm::drop_begin(form.terms), variables)) {
    range.low +=
        factor * (factor > 0 ? variable.range.low : variable.range.high);
    range.high +=
        factor * (factor > 0 ? variable.range.high : variable.range.low);
  }
  return range;
}

void Constraints::require(const Form &fact) {
  facts.push_back(fact);
  // A bound from below on one variable, such as a grid's size, helps to show
  // that differences are not negative.
  if (fact.isConstant() || fact.terms.back() != 1 ||
      llvm::count(llvm::drop_begin(fact.terms), 0) + 2 !=
          int64_t(fact.terms.size()))
    return;
  Interval &range = variables[fact.terms.size() - 2].range;
  range.low = std::max(range.low, -fact.getConstant());
  range.high = std::max(range.low, range.high);
}

/// Also requires what follows once the counters are left out, the finest first.
/// In the header's example that is -127 <= 128 * (s - t) <= 127, which rounds
/// to s = t. The rationals would not know.
void Constraints::requireZero(Form form) {
  Interval dropped;
  while (true) {
    facts.push_back(atLeast(form + dropped.high, 0));
    facts.push_back(atLeast(0, form + dropped.low));
    size_t finest = 0;
    for (size_t i = 1; i < form.terms.size(); ++i)
      if (variables[i - 1].isCounter && form.terms[i] != 0 &&
          (!finest || abs(form.terms[i]) < abs(form.terms[finest])))
        finest = i;
    if (!finest)
      return;
    Number reach = form.terms[finest] * variables[finest - 1].range.high;
    (reach > 0 ? dropped.high : dropped.low) += reach;
    form.terms[finest] = 0;
    form = trim(std::move(form));
  }
}

void Constraints::requireOneOf(std::vector<Case> cases) {
  choices.push_back(std::move(cases));
}

/// Rounds each fact as far as integers allow: 2x >= 1 is x >= 1.
static void addFacts(Simplex &simplex, ArrayRef<Form> facts) {
  for (const Form &fact : facts) {
    if (simplex.isEmpty())
      return;
    Number divisor(0);
    for (const Number &factor : llvm::drop_begin(fact.terms))
      divisor = gcd(divisor, abs(factor));
    divisor = std::max(divisor, Number(1));
    SmallVector<Number> row(simplex.getNumVariables() + 1);
    for (auto [cell, factor] : llvm::zip(row, llvm::drop_begin(fact.terms)))
      cell = factor / divisor;
    row.back() = floorDiv(fact.getConstant(), divisor);
    simplex.addInequality(row);
  }
}

static bool holdsAt(const Case &facts, ArrayRef<Fraction> point) {
  return llvm::all_of(facts, [&](const Form &fact) {
    Fraction sum(fact.getConstant(), 1);
    for (auto [factor, value] : llvm::zip(llvm::drop_begin(fact.terms), point))
      if (factor != 0)
        sum += Fraction(factor, 1) * value;
    return sum >= 0;
  });
}

/// Makes only the choices that the present solution does not already meet.
static bool search(Simplex &simplex, ArrayRef<std::vector<Case>> choices,
                   int64_t &budget) {
  budget -= int64_t(simplex.getNumVariables()) * simplex.getNumConstraints();
  std::optional<SmallVector<Fraction, 8>> point = simplex.getRationalSample();
  if (!point || budget < 0)
    return point.has_value();
  const auto *unmet = llvm::find_if(choices, [&](ArrayRef<Case> cases) {
    return llvm::none_of(
        cases, [&](const Case &each) { return holdsAt(each, *point); });
  });
  return unmet == choices.end() || llvm::any_of(*unmet, [&](const Case &each) {
           presburger::SimplexRollbackScopeExit undo(simplex);
           addFacts(simplex, each);
           return search(simplex, choices, budget);
         });
}

bool Constraints::mayHold(int64_t &budget) const {
  Simplex simplex(variables.size());
  addFacts(simplex, facts);
  return search(simplex, choices, budget);
}
