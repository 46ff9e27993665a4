//===- FitRates.cpp - Fit the cost model's rates to timings ---------------===//
//
// Prints the rates that best rank the settings that survey.py timed, and what
// choosing by the old and the new rates loses. Given no timings, it lists the
// settings to time. It needs no GPU.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Driver/Choices.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/LineIterator.h"

#include <cmath>

using namespace llvm;
using namespace tilewright;

static constexpr std::pair<StringLiteral, double Rates::*> fittedRates[] = {
    {"mmaClock", &Rates::mmaClock},
    {"mmaStart", &Rates::mmaStart},
    {"sharedLine", &Rates::sharedLine},
    {"elementOp", &Rates::elementOp},
    {"epilogueByte", &Rates::epilogueByte},
    {"latency", &Rates::latency},
    {"launch", &Rates::launch},
    {"secondTeam", &Rates::secondTeam},
    {"splitProduct", &Rates::splitProduct},
    {"multicast", &Rates::multicast},
    {"item", &Rates::item},
    {"combine", &Rates::combine},
    {"combinedByte", &Rates::combinedByte},
    {"sharedClock", &Rates::sharedClock},
    {"loadedByte", &Rates::loadedByte},
    {"streamedByte", &Rates::streamedByte},
    {"memoryByte", &Rates::memoryByte},
    {"cacheBytes", &Rates::cacheBytes},
    {"unevenness", &Rates::unevenness}};

/// Settings whose estimates differ by this share are nearly as likely a pick.
static constexpr double softness = 0.02;
/// Beside the time lost to wrong picks: the weight of errors in the estimates,
/// and that of moving a rate, which holds those that the timings leave free.
static constexpr double errorWeight = 4, moveWeight = 2e-4;
/// An error counts 1/e as much for a setting that is this much slower than the
/// best.
static constexpr double relevance = 0.3;

namespace {
struct Trial {
  Settings choice;
  double microseconds = 0;
};

/// One line of a survey.
struct Shape {
  std::map<std::string, int64_t> sizes;
  std::vector<Trial> trials;

  Problem problem;
  /// The logarithm of the time of each candidate that has one, and the least.
  std::map<size_t, double> times;
  double best = INFINITY;
};

bool fromJSON(const json::Value &value, Trial &trial, json::Path path) {
  json::ObjectMapper object(value, path);
  if (!object || !object.map("choice", trial.choice) ||
      !object.map("microseconds", trial.microseconds))
    return false;
  if (trial.microseconds <= 0)
    path.field("microseconds").report("expected a time above zero");
  return trial.microseconds > 0;
}

bool fromJSON(const json::Value &value, Shape &shape, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("sizes", shape.sizes) &&
         object.map("trials", shape.trials);
}

/// A kernel's candidates, priced by rates that can change.
class Model {
public:
  Model(const KernelSource &source, const Target &target)
      : kernel(source.getKernel()), target(target),
        candidates(listCandidates(source, {}, target)) {
    erase_if(candidates, [](const Candidate &each) { return !each.cost; });
  }

  void printSettings() const;
  Expected<std::vector<Shape>> readSurvey(StringRef path) const;
  /// Searches outwards from the target's rates.
  Rates fit(ArrayRef<Shape> shapes);
  std::string describeLoss(ArrayRef<Shape> shapes, const Rates &rates);

private:
  Error bind(Shape &shape) const;
  void setRates(const Rates &rates);
  double measureMisfit(const Shape &shape) const;
  /// A logarithm, as the times are.
  double estimate(size_t candidate, const Shape &shape) const {
    return std::log(
        candidates[candidate].cost->estimate(shape.problem, target));
  }

  tile::KernelOp kernel;
  Target target;
  std::vector<Candidate> candidates;
};
} // namespace

void Model::printSettings() const {
  for (const Candidate &each : candidates) {
    json::Object choice;
    for (const auto &[name, value] : each.choice)
      choice[name] = value;
    outs() << json::Value(std::move(choice)) << "\n";
  }
}

Error Model::bind(Shape &shape) const {
  SmallVector<int64_t> dims;
  for (StringRef name :
       tile::KernelOp(kernel).getDims().getAsValueRange<mlir::StringAttr>())
    if (dims.emplace_back(shape.sizes[name.str()]) <= 0)
      return createStringError("there is no size for " + name);
  shape.problem = Problem::of(kernel, dims);
  for (const Trial &trial : shape.trials) {
    auto found = find_if(candidates, [&](const Candidate &each) {
      return each.choice == trial.choice;
    });
    if (found == candidates.end())
      return createStringError("the model has no estimate for " +
                               spellChoice(trial.choice));
    double time = std::log(trial.microseconds);
    shape.times[found - candidates.begin()] = time;
    shape.best = std::min(shape.best, time);
  }
  return shape.times.empty() ? createStringError("there are no trials")
                             : Error::success();
}

Expected<std::vector<Shape>> Model::readSurvey(StringRef path) const {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  std::vector<Shape> shapes;
  for (line_iterator line(**file); !line.is_at_end(); ++line) {
    Expected<Shape> shape = json::parse<Shape>(*line);
    if (Error error = shape ? bind(*shape) : shape.takeError())
      return createFileError(path, line.line_number(), std::move(error));
    shapes.push_back(std::move(*shape));
  }
  if (shapes.empty())
    return createFileError(path, createStringError("there are no shapes"));
  return shapes;
}

void Model::setRates(const Rates &rates) {
  target.rates = rates;
  for (Candidate &each : candidates)
    each.cost->price(rates);
}

double Model::measureMisfit(const Shape &shape) const {
  SmallVector<double> estimates;
  for (size_t candidate : make_first_range(shape.times))
    estimates.push_back(estimate(candidate, shape));
  double least = *min_element(estimates), odds = 0, lost = 0;
  double weights = 0, errors = 0;
  for (auto [guess, time] : zip(estimates, make_second_range(shape.times))) {
    double chance = std::exp((least - guess) / softness);
    odds += chance;
    lost += chance * (time - shape.best);
    double weight = std::exp((shape.best - time) / relevance);
    weights += weight;
    errors += weight * (guess - time) * (guess - time);
  }
  return lost / odds + errorWeight * errors / weights;
}

Rates Model::fit(ArrayRef<Shape> shapes) {
  const Rates start = target.rates;
  auto measure = [&](const Rates &rates) {
    setRates(rates);
    double misfit = 0;
    for (const Shape &shape : shapes)
      misfit += measureMisfit(shape) / double(shapes.size());
    for (auto [name, rate] : fittedRates)
      if (start.*rate > 0)
        misfit += moveWeight * std::pow(std::log(rates.*rate / start.*rate), 2);
    return misfit;
  };
  Rates best = start;
  double least = measure(best);
  for (double step = 0.5; step > 0.002;) {
    double before = least;
    for (auto [name, rate] : fittedRates)
      for (double change : {step, -step}) {
        Rates next = best;
        next.*rate *= std::exp(change);
        if (double misfit = measure(next); misfit < least)
          std::tie(best, least) = std::pair(next, misfit);
      }
    if (!(least < before - 1e-6))
      step /= 2;
  }
  return best;
}

std::string Model::describeLoss(ArrayRef<Shape> shapes, const Rates &rates) {
  setRates(rates);
  SmallVector<size_t> kept = chooseFew(candidates, sampleProblems(kernel),
                                       target, CompileOptions().variants);
  auto describe = [&](bool inModule) {
    double sum = 0, worst = 0;
    size_t timed = 0;
    for (const Shape &shape : shapes) {
      auto field = inModule ? kept : to_vector(make_first_range(shape.times));
      auto pick = shape.times.find(*min_element(field, [&](size_t a, size_t b) {
        return estimate(a, shape) < estimate(b, shape);
      }));
      if (pick == shape.times.end())
        continue;
      ++timed;
      sum += pick->second - shape.best;
      worst = std::max(worst, pick->second - shape.best);
    }
    if (timed == 0)
      return std::string("unknown, since none of the picks was timed");
    return formatv("mean {0:p1}, worst {1:p1}, on {2} of {3} shapes",
                   std::expm1(sum / double(timed)), std::expm1(worst), timed,
                   shapes.size())
        .str();
  };
  return formatv("    among all that were timed: {0}\n"
                 "    among a module's variants: {1}\n",
                 describe(false), describe(true));
}

int main(int argc, char **argv) {
  cl::OptionCategory own("Options");
  cl::opt<std::string> kernelPath(cl::Positional, cl::Required, cl::cat(own),
                                  cl::desc("K.mlir"));
  cl::list<std::string> surveyPaths(
      cl::Positional, cl::cat(own),
      cl::desc("[TO-FIT.jsonl [TO-CHECK.jsonl]]"));
  cl::opt<std::string> targetName("target", cl::cat(own),
                                  cl::init(CompileOptions().target),
                                  cl::desc("The target that was timed"));
  cl::opt<unsigned> sms("sms", cl::cat(own),
                        cl::desc("The device's SMs, if it is not typical"));
  cl::HideUnrelatedOptions(own);
  cl::ParseCommandLineOptions(argc, argv);
  ExitOnError orExit("fit-rates: error: ");

  auto file = MemoryBuffer::getFile(kernelPath);
  if (!file)
    orExit(createFileError(kernelPath, file.getError()));
  auto source =
      KernelSource::parse(kernelPath, (*file)->getBuffer(), {}, errs());
  if (!source)
    return 1;
  const Target *known = Target::find(targetName);
  if (!known)
    orExit(createStringError("there is no target " + targetName));
  Target target = *known;
  if (sms)
    target.rates.sms = sms;

  Model model(*source, target);
  if (surveyPaths.empty()) {
    model.printSettings();
    return 0;
  }
  std::vector<std::vector<Shape>> surveys;
  for (StringRef path : surveyPaths)
    surveys.push_back(orExit(model.readSurvey(path)));
  Rates fitted = model.fit(surveys[0]);
  for (auto [name, rate] : fittedRates)
    outs() << format("    /*%s=*/%.3g,\n", name.data(), fitted.*rate);
  for (auto [path, shapes] : zip(surveyPaths, surveys))
    outs() << path << "\n  The old rates lose\n"
           << model.describeLoss(shapes, target.rates)
           << "  The new rates lose\n"
           << model.describeLoss(shapes, fitted);
}
