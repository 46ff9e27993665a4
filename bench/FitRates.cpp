//===- FitRates.cpp - Fit the cost model's rates to timings ---------------===//
//
// Prints the rates that best rank the settings that survey.py timed, and what
// choosing by the old and the new rates loses. With --list, it prints a
// kernel's settings to time. It needs no GPU.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Driver/Choices.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/LineIterator.h"

#include <cmath>
#include <random>
#include <set>

using namespace llvm;
using namespace tilewright;

#define RATE(name) {#name, &Rates::name}
static constexpr std::pair<StringLiteral, double Rates::*> fittedRates[] = {
    RATE(mmaClock),     RATE(mmaStart),       RATE(sharedLine),
    RATE(elementOp),    RATE(epilogueByte),   RATE(besideCores),
    RATE(alone),        RATE(heldStart),      RATE(wait),
    RATE(swapped),      RATE(hiddenEpilogue), RATE(box),
    RATE(arrivingByte), RATE(latency),        RATE(launch),
    RATE(secondTeam),   RATE(split),          RATE(multicast),
    RATE(item),         RATE(combine),        RATE(combinedByte),
    RATE(sharedClock),  RATE(sharedRead),     RATE(loadedByte),
    RATE(streamedByte), RATE(memoryByte),     RATE(cacheBytes),
    RATE(unevenness),   RATE(runBytes),       RATE(inStep),
    RATE(scattered),    RATE(gathered),       RATE(copy),
    RATE(copiedLine),   RATE(crossing),       RATE(queue),
    RATE(plainLaunch),  RATE(block),          RATE(plainOp),
    RATE(line),         RATE(plainBox),       RATE(pass),
    RATE(exchange),     RATE(stall),          RATE(reduction),
    RATE(turn),         RATE(lonely)};
#undef RATE

/// Settings whose estimates differ by this share are nearly as likely a pick.
static constexpr double softness = 0.02;
/// Beside the time lost to wrong picks: the weight of errors in the estimates,
/// and that of moving a rate, which holds those that the timings leave free.
static constexpr double errorWeight = 4, moveWeight = 2e-4;
/// An error counts 1/e as much for a setting that is this much slower than the
/// best.
static constexpr double relevance = 0.3;

/// A setting is worth timing if it is this close to the best at some size.
static constexpr double margin = 1.12;
static constexpr size_t mostListed = 180;

namespace {
struct Trial {
  Settings choice;
  double microseconds = 0;
};

/// A kernel's candidates, priced by rates that can change.
struct Model {
  /// `name` is that of a file in `folder`, or FILE:KERNEL for one of several.
  static Expected<Model> read(StringRef folder, StringRef name,
                              const Settings &defines, const Target &target);
  void printSettings(StringRef name, const Settings &defines,
                     const Target &target) const;

  std::unique_ptr<KernelSource> source;
  std::vector<Candidate> candidates;
  std::set<size_t> timed = {};
};

/// One line of a survey.
struct Shape {
  std::string kernel;
  Settings defines;
  std::map<std::string, int64_t> sizes;
  std::vector<Trial> trials;

  Model *model = nullptr;
  Problem problem;
  /// The logarithm of the time of each candidate that has one.
  std::map<size_t, double> times;
  double best = INFINITY, slowest = 0;

  /// A setting that has a time only at other shapes was no finalist here, so it
  /// is at least as slow as any.
  double getLoss(size_t candidate) const {
    auto found = times.find(candidate);
    return (found == times.end() ? slowest : found->second) - best;
  }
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
  return object && object.map("kernel", shape.kernel) &&
         object.mapOptional("defines", shape.defines) &&
         object.map("sizes", shape.sizes) && object.map("trials", shape.trials);
}

class Fitter {
public:
  Fitter(StringRef folder, const Target &target, size_t variants)
      : folder(folder), target(target), variants(variants) {}

  Expected<std::vector<Shape>> readSurvey(StringRef path);
  /// Searches outwards from the target's rates, moving `only` these, if any.
  Rates fit(ArrayRef<Shape> shapes, ArrayRef<std::string> only);
  /// One line for each kernel.
  std::string describeLoss(ArrayRef<Shape> shapes, const Rates &rates);

private:
  Error bind(Shape &shape);
  double measureMisfit(const Shape &shape) const;
  /// A logarithm, as the times are.
  double estimate(size_t candidate, const Shape &shape) const {
    return std::log(shape.model->candidates[candidate].cost.estimate(
        shape.problem, target));
  }

  std::string folder;
  Target target;
  size_t variants;
  std::map<std::pair<std::string, Settings>, Model> models;
};
} // namespace

Expected<Model> Model::read(StringRef folder, StringRef name,
                            const Settings &defines, const Target &target) {
  auto [stem, kernel] = name.split(':');
  std::string path = (folder + "/" + stem + ".mlir").str();
  ParseOptions options;
  options.kernel = kernel;
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  auto source =
      KernelSource::parse(path, (*file)->getBuffer(), defines, errs(), options);
  if (!source)
    return createStringError("cannot read " + path);
  std::vector<Candidate> candidates = listCandidates(*source, {}, target);
  if (candidates.empty())
    return createStringError("no setting of " + path + " can be planned");
  return Model{std::move(source), std::move(candidates)};
}

static json::Object toJsonObject(const Settings &settings) {
  json::Object object;
  for (const auto &[name, value] : settings)
    object[name] = value;
  return object;
}

void Model::printSettings(StringRef name, const Settings &defines,
                          const Target &target) const {
  std::vector<Problem> problems = sampleProblems(source->getKernel());
  std::vector<size_t> wins(candidates.size());
  for (const Problem &problem : problems) {
    auto times = map_to_vector(candidates, [&](const Candidate &each) {
      return each.cost.estimate(problem, target);
    });
    double least = *min_element(times);
    for (auto [count, time] : zip(wins, times))
      count += time < least * margin;
  }
  // What modules would hold, and a draw that favours those often close.
  auto kept = chooseFew(candidates, problems, target, mostListed / 4);
  std::set<size_t> listed(kept.begin(), kept.end());
  std::mt19937 random;
  std::discrete_distribution<size_t> draw(wins.begin(), wins.end());
  for (size_t tries = 0; listed.size() < mostListed && tries < 4096; ++tries)
    listed.insert(draw(random));
  for (size_t i : listed)
    outs() << json::Value(
                  json::Object{{"kernel", name},
                               {"defines", toJsonObject(defines)},
                               {"choice", toJsonObject(candidates[i].choice)}})
           << "\n";
}

Error Fitter::bind(Shape &shape) {
  std::pair key(shape.kernel, shape.defines);
  if (!models.count(key)) {
    Expected<Model> model =
        Model::read(folder, shape.kernel, shape.defines, target);
    if (!model)
      return model.takeError();
    models.emplace(key, std::move(*model));
  }
  Model &model = *(shape.model = &models.at(key));
  tile::KernelOp kernel = model.source->getKernel();
  SmallVector<int64_t> dims;
  for (StringRef name : kernel.getDims().getAsValueRange<mlir::StringAttr>())
    if (dims.emplace_back(shape.sizes[name.str()]) <= 0)
      return createStringError("there is no size for " + name);
  shape.problem = Problem::of(kernel, dims);
  // A setting that the kernel no longer offers still counts for the best time.
  for (const Trial &trial : shape.trials) {
    double time = std::log(trial.microseconds);
    shape.best = std::min(shape.best, time);
    shape.slowest = std::max(shape.slowest, time);
    auto found = find_if(model.candidates, [&](const Candidate &each) {
      return each.choice == trial.choice;
    });
    if (found == model.candidates.end())
      continue;
    shape.times[found - model.candidates.begin()] = time;
    model.timed.insert(found - model.candidates.begin());
  }
  return shape.times.empty()
             ? createStringError(
                   "no trial is of a setting that has an estimate")
             : Error::success();
}

Expected<std::vector<Shape>> Fitter::readSurvey(StringRef path) {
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

double Fitter::measureMisfit(const Shape &shape) const {
  const std::set<size_t> &timed = shape.model->timed;
  auto estimates = map_to_vector(
      timed, [&](size_t candidate) { return estimate(candidate, shape); });
  double least = *min_element(estimates), odds = 0, lost = 0;
  double weights = 0, errors = 0;
  for (auto [candidate, guess] : zip(timed, estimates)) {
    double loss = shape.getLoss(candidate), error = guess - shape.best - loss;
    double chance = std::exp((least - guess) / softness);
    odds += chance;
    lost += chance * loss;
    if (error > 0 && !shape.times.count(candidate))
      continue;
    double weight = std::exp(-loss / relevance);
    weights += weight;
    errors += weight * error * error;
  }
  return lost / odds + errorWeight * errors / weights;
}

Rates Fitter::fit(ArrayRef<Shape> shapes, ArrayRef<std::string> only) {
  const Rates start = target.rates;
  auto measure = [&](const Rates &rates) {
    target.rates = rates;
    for (Model &model : make_second_range(models))
      for (size_t i : model.timed)
        model.candidates[i].cost.price(target);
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
        if (!only.empty() && !is_contained(only, name))
          continue;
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

std::string Fitter::describeLoss(ArrayRef<Shape> shapes, const Rates &rates) {
  target.rates = rates;
  std::string text;
  for (auto &[key, model] : models) {
    for (Candidate &each : model.candidates)
      each.cost.price(target);
    SmallVector<size_t> kept =
        chooseFew(model.candidates, sampleProblems(model.source->getKernel()),
                  target, variants);
    auto describe = [&, own = &model](ArrayRef<size_t> field) -> std::string {
      double sum = 0, worst = 0;
      size_t count = 0, timed = 0;
      for (const Shape &shape : shapes) {
        if (shape.model != own)
          continue;
        ++count;
        size_t pick = *min_element(field, [&](size_t a, size_t b) {
          return estimate(a, shape) < estimate(b, shape);
        });
        if (!own->timed.count(pick))
          continue;
        ++timed;
        sum += shape.getLoss(pick);
        worst = std::max(worst, shape.getLoss(pick));
      }
      return formatv("mean {0:p1}, worst {1:p1}, on {2} of {3} shapes",
                     std::expm1(sum / double(std::max<size_t>(timed, 1))),
                     std::expm1(worst), timed, count);
    };
    if (any_of(shapes,
               [own = &model](const Shape &s) { return s.model == own; }))
      text += formatv(
          "    {0} {1}\n      among all that were timed: {2}\n"
          "      among a module's variants: {3}\n"
          "      with the defaults alone: {4}\n",
          key.first, key.second.empty() ? "" : spellChoice(key.second),
          describe(to_vector(model.timed)), describe(kept), describe(kept[0]));
  }
  return text;
}

int main(int argc, char **argv) {
  cl::OptionCategory own("Options");
  cl::list<std::string> surveyPaths(
      cl::Positional, cl::cat(own),
      cl::desc("[TO-FIT.jsonl [TO-CHECK.jsonl]]"));
  cl::opt<std::string> folder("kernels", cl::cat(own), cl::init("kernels"),
                              cl::desc("The folder that holds the kernels"));
  cl::opt<std::string> listed("list", cl::cat(own),
                              cl::desc("Print this kernel's settings"));
  cl::list<std::string> given("D", cl::Prefix, cl::cat(own),
                              cl::desc("NAME=VALUE, for the listed kernel"));
  cl::opt<bool> keepsRates(
      "keep", cl::cat(own),
      cl::desc("Judge the old rates, and fit no new ones"));
  cl::list<std::string> only("only", cl::CommaSeparated, cl::cat(own),
                             cl::desc("Fit these rates, and keep the others"));
  cl::opt<std::string> targetName("target", cl::cat(own),
                                  cl::init(CompileOptions().target),
                                  cl::desc("The target that was timed"));
  cl::opt<unsigned> sms("sms", cl::cat(own),
                        cl::desc("The device's SMs, if it is not typical"));
  cl::opt<unsigned> variants("variants", cl::cat(own),
                             cl::init(CompileOptions().variants),
                             cl::desc("The most that a module holds"));
  cl::HideUnrelatedOptions(own);
  cl::ParseCommandLineOptions(argc, argv);
  ExitOnError orExit("fit-rates: error: ");

  const Target *known = Target::find(targetName);
  if (!known)
    orExit(createStringError("there is no target " + targetName));
  Target target = *known;
  if (sms)
    target.rates.sms = sms;
  for (StringRef name : only)
    if (!is_contained(make_first_range(fittedRates), name))
      orExit(createStringError("there is no rate " + name));
  if (listed.empty() == surveyPaths.empty())
    orExit(createStringError("give either --list or a survey"));
  if (!listed.empty()) {
    Settings defines;
    for (StringRef each : given)
      defines[each.split('=').first.str()] = each.split('=').second;
    orExit(Model::read(folder, listed, defines, target))
        .printSettings(listed, defines, target);
    return 0;
  }

  Fitter fitter(folder, target, variants);
  std::vector<std::vector<Shape>> surveys;
  for (StringRef path : surveyPaths)
    surveys.push_back(orExit(fitter.readSurvey(path)));
  std::optional<Rates> fitted;
  if (!keepsRates) {
    fitted = fitter.fit(surveys[0], only);
    for (auto [name, rate] : fittedRates)
      outs() << format("    /*%s=*/%.3g,\n", name.data(), *fitted.*rate);
  }
  for (auto [path, shapes] : zip(surveyPaths, surveys)) {
    outs() << path << "\n  The old rates lose\n"
           << fitter.describeLoss(shapes, target.rates);
    if (fitted)
      outs() << "  The new rates lose\n"
             << fitter.describeLoss(shapes, *fitted);
  }
}
